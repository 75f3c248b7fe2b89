import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;

/**
 * Runs each line of standard input as a query, timed from creating its statement to closing it, with every value read
 * as text. Prints the nanoseconds and the number of rows, then the rows with tabs between their values.
 */
public class JdbcTimer {
    public static void main(String[] arguments) throws Exception {
        String url = "jdbc:arrow-flight-sql://127.0.0.1:" + arguments[0] + "?useEncryption=false";
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        try (Connection connection = DriverManager.getConnection(url)) {
            for (String sql; (sql = input.readLine()) != null; ) {
                StringBuilder text = new StringBuilder();
                long count = 0, start = System.nanoTime();
                try (Statement statement = connection.createStatement(); ResultSet rows = statement.executeQuery(sql)) {
                    int columns = rows.getMetaData().getColumnCount();
                    for (; rows.next(); count++) {
                        for (int column = 1; column <= columns; column++) {
                            text.append(rows.getString(column)).append(column < columns ? '\t' : '\n');
                        }
                    }
                }
                System.out.print((System.nanoTime() - start) + " " + count + "\n" + text);
                System.out.flush();
            }
        }
    }
}
