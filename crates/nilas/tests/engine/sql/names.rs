//! Names in any letter case, and the headers of results.

use nilas::ErrorKind::Invalid;

use super::{A_AND_B, Sql};

fn tables() -> Sql {
    Sql::new(
        r#"CREATE TABLE Left_ AS SELECT * FROM (VALUES (1, 'a'), (2, 'b'), (3, 'b')) AS v("ID", "Name");
        CREATE TABLE right_ AS SELECT * FROM (VALUES (2, 20), (3, 30), (4, 40)) AS v(id, "Größe");
        CREATE TABLE twins AS SELECT * FROM (VALUES (1, 9), (2, 8)) AS v(ab, "AB");
        CREATE TABLE nested AS SELECT named_struct('City', 'Oslo', 'Lines', [named_struct('Text', 'x')]) AS "Home""#,
    )
}

#[test]
fn unquoted_names_match_in_any_case_and_headers_keep_their_spelling() {
    let sql = tables();
    sql.gives("SELECT id, NAME, name AS Label FROM LEFT_ WHERE iD = 1", "ID|Name|Label 1|a|a");
    sql.gives("SELECT L.id, GRÖßE FROM left_ l JOIN RIGHT_ R ON l.id = r.ID ORDER BY größe", "ID|Größe 2|20 3|30");
    sql.gives("SELECT PUBLIC.left_.name FROM nilas.Public.LEFT_ WHERE id = 1", "Name a");
    sql.gives("SELECT L.* FROM left_ l WHERE id = 1", "ID|Name 1|a");
    sql.gives("SELECT * EXCLUDE (name) REPLACE (id + 1 AS id) FROM left_ WHERE id = 1", "ID 2");
    sql.gives("FROM twins", "ab|AB 1|9 2|8");
}

#[test]
fn quoted_names_match_exactly() {
    let sql = tables();
    sql.gives(r#"SELECT "ID" FROM "Left_" WHERE "Name" = 'a'"#, "ID 1");
    sql.fails(r#"SELECT "id" FROM left_"#, Invalid, "no column named 'id'; the columns are: ID, Name");
    sql.fails(r#"SELECT 1 FROM "left_""#, Invalid, "no table named 'left_'");
    sql.fails(r#"SELECT home."city" FROM nested"#, Invalid, "no field named 'city'");
}

#[test]
fn an_exact_match_settles_ambiguity_and_otherwise_the_error_lists_the_candidates() {
    let sql = tables();
    sql.gives("SELECT ab, AB FROM twins ORDER BY ab", "ab|AB 1|9 2|8");
    sql.gives("SELECT ab FROM twins ORDER BY AB", "ab 2 1");
    sql.fails("SELECT Ab FROM twins", Invalid, r#"it could be "twins"."ab" or "twins"."AB""#);
    sql.gives("SELECT ID, id FROM left_, right_ WHERE ID = 1 AND id = 4", "ID|id 1|4");
    sql.fails("SELECT Id FROM left_, right_", Invalid, r#""Left_"."ID" or "right_"."id""#);
    sql.fails("SELECT id FROM right_ a, right_ b", Invalid, "ambiguous");
    sql.fails("SELECT a.id, b.id FROM right_ a, right_ b ORDER BY id", Invalid, "ambiguous");
}

#[test]
fn names_hold_through_subqueries_and_with() {
    let sql = tables();
    sql.gives("SELECT total FROM (SELECT sum(id) AS Total FROM left_)", "Total 6");
    sql.gives("WITH Big(Key) AS (SELECT id FROM left_ WHERE id > 2) SELECT BIG.key FROM big", "Key 3");
    sql.gives("WITH left_ AS (SELECT max(id) AS m FROM left_) SELECT M FROM LEFT_", "m 3");
    sql.gives("SELECT name FROM left_ l WHERE NOT EXISTS (SELECT 1 FROM right_ WHERE ID = L.id)", "Name a");
    sql.gives(
        "SELECT (SELECT max(größe) FROM right_ r WHERE r.ID = l.id) AS x FROM left_ l ORDER BY X",
        "x 20 30 NULL",
    );
    sql.gives(
        "SELECT x.G FROM left_ l, LATERAL (SELECT größe AS g FROM right_ r WHERE r.id = L.id) x ORDER BY 1",
        "g 20 30",
    );
    sql.gives("SELECT id FROM left_ UNION SELECT ID FROM right_ ORDER BY Id DESC LIMIT 2", "ID 4 3");
    sql.gives("SELECT 1 AS A, 2 AS b UNION ALL BY NAME SELECT 4 AS B, 3 AS a ORDER BY a", "A|b 1|2 3|4");
    sql.gives(
        "WITH RECURSIVE Up(N) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 3) SELECT sum(n) AS s FROM UP",
        "s 6",
    );
    sql.gives(
        "WITH RECURSIVE Two(N) AS (SELECT 1 AS x UNION ALL SELECT 2 ORDER BY X DESC LIMIT 1) SELECT n FROM two",
        "N 2",
    );
    sql.gives("SELECT VALUE, u.X FROM Generate_Series(1, 1), UNNEST([7]) AS U(x)", "value|x 1|7");
}

#[test]
fn later_clauses_see_aliases_and_inputs() {
    let sql = tables();
    sql.gives("SELECT name, count(*) AS N FROM left_ GROUP BY NAME HAVING n > 1", "Name|N b|2");
    sql.gives("SELECT upper(name) AS Up, sum(id) FROM left_ GROUP BY up ORDER BY UP DESC", "Up|sum(id) B|5 A|1");
    sql.gives("SELECT upper(name) AS name FROM left_ GROUP BY upper(name) ORDER BY name", "name A B");
    sql.gives("SELECT name, -sum(id) AS id FROM left_ GROUP BY 1 HAVING sum(id) > 0 ORDER BY ID", "Name|id b|-5 a|-1");
    sql.gives("SELECT name, count(*) FROM left_ GROUP BY ALL ORDER BY count(*) DESC", "Name|count(*) b|2 a|1");
    sql.gives("SELECT id % 2, count(*) FROM left_ GROUP BY ALL ORDER BY 1", "id % 2|count(*) 0|1 1|2");
    sql.gives("SELECT DISTINCT id % 2 FROM left_ ORDER BY id % 2", "id % 2 0 1");
    sql.gives("SELECT DISTINCT upper(name) AS u FROM left_ ORDER BY UPPER(Name) DESC", "u B A");
    sql.gives("SELECT DISTINCT name AS u FROM left_ ORDER BY name DESC", "u b a");
    sql.gives("SELECT DISTINCT ON (NAME) id FROM left_ ORDER BY name, id DESC", "ID 1 3");
    sql.gives("SELECT id, rank() OVER W AS R FROM left_ WINDOW w AS (ORDER BY id DESC) QUALIFY r = 1", "ID|R 3|1");
    sql.gives("SELECT name, sum(id) AS s FROM left_ GROUP BY ROLLUP (NAME) ORDER BY s", "Name|s a|1 b|5 NULL|6");
}

#[test]
fn using_and_natural_join_across_spellings() {
    let sql = tables();
    sql.gives("SELECT * FROM left_ JOIN right_ USING (Id) ORDER BY id", "ID|Name|Größe 2|b|20 3|b|30");
    sql.gives("SELECT * FROM left_ NATURAL JOIN right_ ORDER BY id", "ID|Name|Größe 2|b|20 3|b|30");
    sql.gives("SELECT id FROM left_ RIGHT JOIN right_ USING (id) ORDER BY id", "ID 2 3 4");
    sql.gives("SELECT id, r.id AS r FROM left_ FULL JOIN right_ r USING (id) ORDER BY 1", "ID|r 1|NULL 2|2 3|3 4|4");
    sql.gives(
        "SELECT id FROM left_ FULL JOIN right_ USING (id) JOIN right_ c USING (id) GROUP BY id ORDER BY id",
        "ID 2 3 4",
    );
    sql.gives("SELECT * FROM left_ LEFT ANTI JOIN right_ USING (id)", "ID|Name 1|a");
    sql.gives("SELECT count(*) AS n FROM left_ NATURAL LEFT JOIN (SELECT * FROM twins WHERE false)", "n 3");
    sql.gives("SELECT J.name FROM (left_ JOIN right_ USING (id)) AS j WHERE größe = 20", "Name b");
}

#[test]
fn struct_fields_match_in_any_case() {
    let sql = tables();
    sql.gives("SELECT home.city, N.HOME.lines[1].text FROM nested n WHERE home.CITY = 'Oslo'", "City|Text Oslo|x");
    sql.gives("SELECT city FROM (SELECT (home).city FROM nested)", "City Oslo");
    sql.gives("SELECT home.city, count(*) AS n FROM nested GROUP BY home.CITY ORDER BY city", "City|n Oslo|1");
    sql.gives("SELECT line.text FROM (SELECT unnest(home.lines) AS line FROM nested)", "Text x");
    sql.gives("SELECT m.Key, m['key'] AS low FROM (SELECT MAP {'Key': 1, 'key': 2} AS m)", "Key|low 1|2");
}

#[test]
fn a_result_may_repeat_a_name() {
    let sql = tables();
    sql.gives(
        "SELECT id, id, 1, 1, CAST(id AS TEXT) FROM left_ WHERE id = 1 ORDER BY id",
        "ID|ID|1|1|CAST(id AS TEXT) 1|1|1|1|1",
    );
    sql.gives("SELECT * FROM right_ a JOIN right_ b ON a.id = b.id + 2", "id|Größe|id|Größe 4|40|2|20");
    sql.gives("SELECT a.id, b.id FROM right_ a JOIN right_ b ON a.id < b.id ORDER BY b.id, a.id LIMIT 1", "id|id 2|3");
    sql.gives("SELECT 1 AS a, 2 AS a UNION ALL SELECT 3, 3 ORDER BY 1", "a|a 1|2 3|3");
}

#[test]
fn an_alias_may_have_the_name_of_an_input_column() {
    let sql = Sql::new(A_AND_B);
    sql.gives("SELECT -id AS id FROM a ORDER BY id", "id -3 -2 -1 NULL");
    sql.gives("SELECT -id AS id FROM a ORDER BY id + 0 LIMIT 2", "id -1 -2");
    sql.gives("SELECT -id AS x FROM a ORDER BY x + 0 LIMIT 2", "x -3 -2");
    sql.gives("SELECT id AS v FROM a ORDER BY a.v DESC", "v 3 NULL 2 1");
    sql.gives("SELECT id AS v, id AS v FROM a ORDER BY a.v LIMIT 1", "v|v 1|1");
    sql.gives("SELECT a.id FROM a, b WHERE a.id + b.id = 3 ORDER BY b.id", "id 2 1 1");
    sql.gives("SELECT s, sum(v) AS v FROM a GROUP BY s HAVING v > 15 ORDER BY v", "s|v y|20 NULL|40");
    sql.gives("SELECT sum(v) AS v FROM a HAVING v > 15 UNION ALL SELECT 1 ORDER BY v", "v 1 70");
    sql.gives("SELECT id + 1 AS id FROM a GROUP BY id HAVING id > 2", "id 4");
    sql.gives("SELECT -id AS id FROM a QUALIFY row_number() OVER (ORDER BY id) = 1", "id -1");
    sql.gives("SELECT rank() OVER w AS v FROM a WINDOW w AS (ORDER BY id) QUALIFY v = 2", "v 2");
    sql.gives("SELECT DISTINCT -id AS id FROM a ORDER BY -id LIMIT 1", "id -3");
}
