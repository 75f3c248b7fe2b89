import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.sql.*;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Callable;

/** Uses a server as a database browser and an application would, and prints what each step gave: a name, a tab, text. */
public class JdbcTour {
    interface Binding {
        void bind(PreparedStatement statement) throws SQLException;
    }

    static String url, roots;

    static Connection connect(String... pairs) throws SQLException {
        Properties properties = new Properties();
        properties.put("tlsRootCerts", roots);
        for (int at = 0; at < pairs.length; at += 2) {
            properties.put(pairs[at], pairs[at + 1]);
        }
        return DriverManager.getConnection(url, properties);
    }

    static void show(String name, Callable<Object> step) {
        String text;
        try {
            text = String.valueOf(step.call());
        } catch (Exception error) {
            text = "error: " + error;
        }
        System.out.println(name + "\t" + text.replace('\n', ' '));
    }

    /** The named columns, or else all. */
    static String text(ResultSet rows, String... columns) throws SQLException {
        List<String> lines = new ArrayList<>();
        try (rows) {
            while (rows.next()) {
                List<String> values = new ArrayList<>();
                int count = columns.length > 0 ? columns.length : rows.getMetaData().getColumnCount();
                for (int at = 0; at < count; at++) {
                    Object value = columns.length > 0 ? rows.getObject(columns[at]) : rows.getObject(at + 1);
                    values.add(
                        value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes)
                            : value instanceof Array array ? java.util.Arrays.toString((Object[]) array.getArray())
                            : String.valueOf(value));
                }
                lines.add(String.join("|", values));
            }
        }
        return String.join("; ", lines);
    }

    static String ask(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return text(statement.executeQuery(sql));
        }
    }

    static String ask(Connection connection, String sql, Binding... bindings) throws SQLException {
        List<String> answers = new ArrayList<>();
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (Binding binding : bindings) {
                binding.bind(statement);
                answers.add(text(statement.executeQuery()));
            }
        }
        return String.join(", ", answers);
    }

    static void browse(DatabaseMetaData about) {
        show("product", () -> about.getDatabaseProductName() + " " + about.isReadOnly() + " " + about.supportsFullOuterJoins());
        show("getters that throw", () -> {
            List<String> failed = new ArrayList<>();
            int called = 0;
            for (Method method : about.getClass().getDeclaredMethods()) {
                if (method.getParameterCount() == 0 && java.lang.reflect.Modifier.isPublic(method.getModifiers())) {
                    called++;
                    try {
                        if (method.invoke(about) instanceof ResultSet rows) {
                            text(rows);
                        }
                    } catch (Exception error) {
                        failed.add(method.getName());
                    }
                }
            }
            return called > 80 ? failed : "only " + called + " were called";
        });
        show("catalogs", () -> text(about.getCatalogs()));
        show("schemas", () -> text(about.getSchemas(), "TABLE_CATALOG", "TABLE_SCHEM"));
        show("tables", () -> text(about.getTables("nilas", "pub%", "%ds", new String[] {"TABLE"}), "TABLE_NAME"));
        show("columns", () -> text(about.getColumns(null, null, "kinds", "%e"), "COLUMN_NAME", "TYPE_NAME", "DECIMAL_DIGITS"));
        show("nested schema", () -> text(about.getColumns("lake", "sales.eu", "%", "%"), "TABLE_NAME", "COLUMN_NAME"));
        show("keys", () -> text(about.getPrimaryKeys(null, null, "kinds")) + text(about.getImportedKeys(null, null, "kinds"))
            + text(about.getExportedKeys(null, null, "kinds")) + text(about.getCrossReference(null, null, "kinds", null, null, "orders")));
    }

    static void bind(Connection db) {
        String count = "SELECT count(*) FROM kinds WHERE ";
        show("integers", () -> ask(db, count + "id = ?", s -> s.setInt(1, 1), s -> s.setLong(1, (1L << 32) + 1), s -> s.setNull(1, Types.INTEGER)));
        show("text", () -> ask(db, count + "name LIKE ?", s -> s.setString(1, "Zo_'s%"), s -> s.setString(1, "' OR ''='")));
        show("decimal", () -> ask(db, count + "price = ?", s -> s.setBigDecimal(1, new BigDecimal("12.50"))));
        show("date", () -> ask(db, count + "day = ?", s -> s.setDate(1, Date.valueOf("2024-02-29"))));
        show("time", () -> ask(db, count + "clock > ?", s -> s.setTime(1, Time.valueOf("12:30:15")), s -> s.setTime(1, Time.valueOf("12:30:16"))));
        show("timestamp", () -> ask(db, count + "\"at\" = ?", s -> s.setTimestamp(1, Timestamp.valueOf("2024-02-29 12:30:15.25"))));
        show("several", () -> ask(db, "SELECT ?, id FROM kinds WHERE flag = ? AND bytes = ? LIMIT ?", s -> {
            s.setString(1, "any");
            s.setBoolean(2, true);
            s.setBytes(3, new byte[] {0, -1});
            s.setInt(4, 1);
        }));
    }

    static void run(Connection db) {
        show("values", () -> ask(db, "SELECT * FROM kinds ORDER BY id"));
        show("many rows", () -> ask(db, "SELECT value FROM range(50000)").length());
        show("no rows", () -> ask(db, "SELECT id FROM kinds WHERE id < 0"));
        show("columns of no rows", () -> {
            try (PreparedStatement prepared = db.prepareStatement("SELECT id, name FROM kinds WHERE id < 0")) {
                return prepared.executeQuery().getMetaData().getColumnName(2);
            }
        });
        show("precision", () -> db.prepareStatement("SELECT price FROM kinds").getMetaData().getPrecision(1));
        show("bad query", () -> ask(db, "SELECT * FROM nowhere"));
        show("one statement for many queries", () -> {
            int total = 0;
            try (Statement statement = db.createStatement()) {
                for (int number = 1; number <= 12; number++) {
                    total += Integer.parseInt(text(statement.executeQuery("SELECT " + number)));
                }
            }
            return total;
        });
        show("commands", () -> {
            try (Statement statement = db.createStatement(); PreparedStatement prepared = db.prepareStatement("CREATE VIEW b AS SELECT 2")) {
                prepared.execute();
                return statement.execute("SET TIME ZONE '+05:00'") + " " + statement.executeUpdate("CREATE VIEW a AS SELECT 1")
                    + " " + ask(db, "SELECT *, extract(hour FROM TIMESTAMPTZ '2026-01-01 00:00:00Z') FROM a, b");
            }
        });
        show("after a cancel", () -> {
            try (Statement statement = db.createStatement()) {
                statement.executeQuery("SELECT value FROM range(1000000000000000)").next();
                statement.cancel();
                // The server runs one statement at a time.
                return ask(db, "SELECT 1");
            }
        });
    }

    public static void main(String[] arguments) throws Exception {
        url = "jdbc:arrow-flight-sql://127.0.0.1:" + arguments[0];
        roots = arguments[1];
        show("wrong password", () -> connect("user", "u", "password", "wrong"));
        show("no password", () -> ask(connect(), "SELECT 1"));
        // With a catalog, the driver closes its channel twice and throws, so this one stays open.
        Connection other = connect("token", "token", "catalog", "lake");
        try (Connection db = connect("user", "u", "password", "word")) {
            browse(db.getMetaData());
            bind(db);
            run(db);
            show("another client's view", () -> ask(other, "FROM a"));
            show("catalog option", () -> ask(other, "SELECT max(town) FROM \"sales.eu\".towns"));
        }
        System.exit(0);
    }
}
