"""Random queries with one right answer: joins, groups, subqueries, windows, set operations and top-k."""

from random import Random

from .expressions import COMPARISONS, Expressions, direction
from .tables import Column

JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]


class Queries:
    """Makes queries over some tables. A query's columns are named x0, x1 and so on."""

    def __init__(self, rng: Random, tables: dict[str, list[Column]]) -> None:
        self.rng, self.tables, self.aliases = rng, tables, 0

    def query(self, depth: int, is_whole: bool = False) -> tuple[str, list[str]]:
        """A query's text, and the family of each of its columns. A whole statement may give structs and lists too."""
        rng = self.rng
        is_combined, is_cut = depth > 0 and rng.random() < 0.15, rng.random() < 0.25
        sql, families = self.select(depth, may_nest=is_whole and not is_combined and not is_cut)
        if is_combined:
            source, columns = self.relation(depth - 1)
            values = [Expressions(rng, columns).value(family, 1) for family in families]
            operator = rng.choice(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"])
            sql = f"{sql} {operator} SELECT {named(values)} FROM {source}"
        if is_cut:
            keys = rng.sample(range(len(families)), len(families))
            (limit,) = rng.choices([0, 1, 3, 20], weights=[1, 4, 8, 12])
            sql += f" ORDER BY {', '.join(f'x{key} {direction(rng)}' for key in keys)}"
            sql += rng.choice([f" LIMIT {limit}"] * 2 + [f" LIMIT {limit} OFFSET 2", " OFFSET 2"] + [""] * 2 * is_whole)
        return sql, families

    def select(self, depth: int, may_nest: bool) -> tuple[str, list[str]]:
        """One SELECT."""
        rng = self.rng
        source, columns = self.joined(depth)
        make = Expressions(rng, columns)
        conditions = [make.condition(2) for _ in range(rng.choice([0, 1, 1]))]
        if depth > 0 and rng.random() < 0.3:
            conditions.append(self.subquery_condition(make, depth - 1))
        rest = f" WHERE {rng.choice([' AND '] * 4 + [' OR ']).join(conditions)}" if conditions else ""
        distinct = "DISTINCT " if rng.random() < 0.12 else ""
        if rng.random() < 0.4:
            outputs, grouping = self.grouped(make)
            rest += grouping
        else:
            families = [make.family() for _ in range(rng.randint(1, 4))]
            outputs = [(make.value(family, 2), family) for family in families]
            nested = [sql[: -len(part)] for sql, _ in columns for part in (".n", "[2]") if sql.endswith(part)]
            if may_nest and nested and not distinct and rng.random() < 0.2:
                outputs.append((rng.choice(nested), "nested"))
            if rng.random() < 0.18:
                outputs.append(make.window())
            elif depth > 0 and rng.random() < 0.12:
                outputs.append(self.scalar(make, depth - 1))
        return f"SELECT {distinct}{named([sql for sql, _ in outputs])} FROM {source}{rest}", [
            family for _, family in outputs
        ]

    def grouped(self, make: Expressions) -> tuple[list[Column], str]:
        """Keys and aggregates, and the clauses that follow WHERE."""
        rng = self.rng
        keys = rng.sample(make.columns, min(rng.randint(0, 3), len(make.columns)))
        listed = ", ".join(sql for sql, _ in keys)
        if keys and rng.random() < 0.3:
            keys[0] = (make.value(keys[0][1], 2), keys[0][1])
            listed = ", ".join(str(place + 1) for place in range(len(keys)))
        elif rng.random() < 0.1:
            listed = f"{rng.choice(['ROLLUP', 'CUBE'])} ({listed})"
        clauses = f" GROUP BY {listed}" if keys else ""
        if rng.random() < 0.2:
            clauses += f" HAVING {Expressions(rng, [make.aggregate()]).condition(0)}"
        return keys + [make.aggregate() for _ in range(rng.randint(1, 3))], clauses

    def relation(self, depth: int) -> tuple[str, list[Column]]:
        """A table or a subquery under a new alias, and its columns."""
        self.aliases += 1
        alias = f"r{self.aliases}"
        if depth > 0 and self.rng.random() < 0.25:
            sql, families = self.query(depth - 1)
            return f"({sql}) {alias}", [(f"{alias}.x{place}", family) for place, family in enumerate(families)]
        table = self.rng.choice(sorted(self.tables))
        return f"{table} {alias}", [(f"{alias}.{name}", family) for name, family in self.tables[table]]

    def joined(self, depth: int) -> tuple[str, list[Column]]:
        """Up to three relations. Three come only where no join is below them, which bounds the rows."""
        rng = self.rng
        count = rng.choice([1, 1, 2, 2, 3]) if depth > 1 else rng.choice([1, 1, 1, 2])
        source, columns = self.relation(depth if count < 3 else 0)
        for _ in range(count - 1):
            other, added = self.relation(0 if count == 3 else depth - 1)
            flat = [column for column in columns if column[0].count(".") == 1]
            if depth > 1 and rng.random() < 0.06:
                other, added = self.correlated_table(flat, other, added, ["="], is_lateral=True)
                source, columns = f"{source} {rng.choice(JOINS[:5])} LATERAL {other} ON true", columns + added
                continue
            conditions = [
                self.link(columns, added, ["="] * 8 + ["IS NOT DISTINCT FROM"]) for _ in range(rng.choice([1, 1, 1, 2]))
            ]
            columns = columns + added
            if rng.random() < 0.3:
                conditions.append(Expressions(rng, columns).condition(1))
            source += f" {rng.choice(JOINS)} {other} ON {' AND '.join(conditions)}"
        return source, columns

    def link(self, left: list[Column], right: list[Column], operators: list[str]) -> str:
        """A comparison between the two sides."""
        shared = [family for _, family in left if any(family == other for _, other in right)] or ["integer"]
        family = self.rng.choice(shared)
        one, other = (Expressions(self.rng, side).value(family, self.rng.choice([0, 0, 1])) for side in (left, right))
        return f"({one} {self.rng.choice(operators)} {other})"

    def inner(self, outer: Expressions, depth: int, operators: list[str]) -> tuple[str, Expressions]:
        """The FROM and WHERE of a subquery, which mostly names an outer column."""
        rng = self.rng
        flat = [column for column in outer.columns if column[0].count(".") == 1]
        source, columns = self.relation(depth)
        if rng.random() < 0.2:
            source, columns = self.correlated_table(flat, source, columns, operators)
        if rng.random() < 0.25:
            other, added = self.relation(0)
            source += f" {rng.choice(JOINS[:5])} {other} ON {self.link(columns, added, ['='])}"
            columns = columns + added
        make = Expressions(rng, columns)
        conditions = [make.condition(1) for _ in range(rng.choice([0, 1]))]
        conditions += [self.link(flat, columns, operators) for _ in range(rng.choice([0, 0, 1, 1, 1, 2]))]
        return f"FROM {source}" + (f" WHERE {' AND '.join(conditions)}" if conditions else ""), make

    def correlated_table(
        self, outer: list[Column], source: str, columns: list[Column], operators: list[str], is_lateral: bool = False
    ) -> tuple[str, list[Column]]:
        """A subquery for FROM that names an outer column, and its columns."""
        make, rest = Expressions(self.rng, columns), f" WHERE {self.link(outer, columns, operators)}"
        outputs, may_repeat = self.rng.sample(columns, min(len(columns), 2)), True
        if operators == ["="] and self.rng.random() < 0.4:
            outputs, rest = [outputs[0], make.aggregate()], f"{rest} GROUP BY 1"
        elif is_lateral and self.rng.random() < 0.3:
            # For no input, DuckDB would make NULL of a bare constant.
            outputs, may_repeat = [make.aggregate(), ("count(*) + 7", "integer")], False
        self.aliases += 1
        alias, distinct = f"r{self.aliases}", self.rng.choice(["", "", "DISTINCT "]) if may_repeat else ""
        sql = f"(SELECT {distinct}{named([sql for sql, _ in outputs])} FROM {source}{rest}) {alias}"
        return sql, [(f"{alias}.x{place}", family) for place, (_, family) in enumerate(outputs)]

    def scalar(self, outer: Expressions, depth: int) -> Column:
        """A subquery of one value."""
        rest, make = self.inner(outer, depth, ["="])
        sql, family = make.aggregate()
        if self.rng.random() < 0.2:
            rest += f" HAVING {Expressions(self.rng, [make.aggregate()]).condition(0)}"
        if self.rng.random() < 0.15:
            sql, family = f"({sql} IS NULL)", "boolean"
        return f"(SELECT {sql} {rest})", family

    def subquery_condition(self, outer: Expressions, depth: int) -> str:
        """EXISTS, IN, ANY, ALL, or a comparison with a subquery."""
        rng, family = self.rng, outer.family()
        negation = rng.choice(["", "NOT "])
        if rng.random() < 0.25:
            sql, family = self.scalar(outer, depth)
            return f"({outer.value(family, 1)} {rng.choice(COMPARISONS)} {sql})"
        rest, make = self.inner(outer, depth, ["=", "=", "=", "<", "<>"])
        if rng.random() < 0.15:
            test = f"{rng.choice(['=', '<>', '<', '>='])} {rng.choice(['ANY', 'ALL'])}"
            return f"({outer.value(family, 1)} {test} (SELECT {make.value(family, 1)} {rest}))"
        if rng.random() < 0.45:
            return f"({negation}EXISTS (SELECT 1 {rest}))"
        return f"({outer.value(family, 1)} {negation}IN (SELECT {make.value(family, 1)} {rest}))"


def named(values: list[str]) -> str:
    """A select list."""
    return ", ".join(f"{sql} AS x{place}" for place, sql in enumerate(values))
