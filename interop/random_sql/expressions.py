"""Random expressions, of those operators and functions that mean the same in nilas and in DuckDB."""

from random import Random

from .tables import FAMILIES, KINDS, Column

# For each family, ways to make a value. A name in braces stands for an expression of that family.
RECIPES = {
    "integer": [
        "(CAST({integer} AS BIGINT) + {integer})",
        "(CAST({integer} AS BIGINT) - {integer})",
        "(CAST({integer} AS BIGINT) * 3)",
        "(CAST({integer} AS BIGINT) % 4)",
        "abs({integer})",
        "length({text})",
        "strpos({text}, {text})",
        "CAST({boolean} AS INT)",
        "CAST(floor({float}) AS BIGINT)",
        "CAST(extract(year FROM {date}) AS INT)",
        "CAST(extract(hour FROM {timestamp}) AS INT)",
        "CAST(extract(day FROM {timestamp} - {timestamp}) AS INT)",
        "CAST({timestamp} - {timestamp} > INTERVAL '2 days' AS INT)",
    ],
    "float": [
        "({float} + {float})",
        "({float} - {float})",
        "abs({float})",
        "CAST({integer} AS DOUBLE)",
        "CAST({decimal} AS DOUBLE)",
    ],
    "decimal": [
        "({decimal} + {decimal})",
        "({decimal} - {integer})",
        "abs({decimal})",
        "CAST({integer} AS DECIMAL(18, 1))",
    ],
    "text": [
        "({text} || {text})",
        "concat({text}, {text})",
        "lower({text})",
        "upper({text})",
        "trim({text})",
        "substr({text}, 2, 3)",
        "left({text}, 1)",
        "replace({text}, 'a', 'bb')",
        "CAST({integer} AS VARCHAR)",
        "CAST({date} AS VARCHAR)",
        "CAST({uuid} AS VARCHAR)",
    ],
    "date": ["CAST({timestamp} AS DATE)"],
    "time": ["CAST({timestamp} AS TIME)"],
    "timestamp": [
        "CAST({date} AS TIMESTAMP)",
        "({date} + INTERVAL '30 hours')",
        "date_trunc('day', {timestamp})",
        "date_trunc('month', {timestamp})",
        "({timestamp} + INTERVAL '36 hours')",
        "({timestamp} - INTERVAL '1 month')",
    ],
}
# Families that can be compared with others than their own.
PARTNERS = {
    "integer": ["decimal", "float"],
    "decimal": ["integer", "float"],
    "float": ["decimal"],
    "date": ["timestamp"],
    "timestamp": ["date"],
}
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
FRAMES = [
    "",
    "",
    " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    " GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
]
PATTERNS = ["a%", "%b%", "_", "%", "%x", "a_", "", "%longer%"]


class Expressions:
    """Makes expressions over some columns."""

    def __init__(self, rng: Random, columns: list[Column]) -> None:
        self.rng, self.columns = rng, columns

    def family(self) -> str:
        """Mostly the family of one of the columns."""
        return self.rng.choice(self.columns)[1] if self.rng.random() < 0.9 else self.rng.choice(FAMILIES)

    def literal(self, family: str) -> str:
        """A constant, which is at times NULL."""
        kind = self.rng.choice([kind for kind in KINDS if kind.family == family])
        return f"CAST(NULL AS {kind.sql})" if self.rng.random() < 0.06 else kind.literal(self.rng.randrange(14))

    def column(self, family: str) -> str | None:
        """A column of the family, if there is one."""
        fitting = [sql for sql, its_family in self.columns if its_family == family]
        return self.rng.choice(fitting) if fitting else None

    def value(self, family: str, depth: int) -> str:
        """An expression of the family."""
        rng = self.rng
        if depth <= 0 or rng.random() < 0.5:
            return (rng.random() < 0.9 and self.column(family)) or self.literal(family)
        if family == "boolean":
            return self.condition(depth - 1)
        if family in RECIPES and rng.random() < 0.6:
            recipe = rng.choice(RECIPES[family])
            for name in FAMILIES:
                while f"{{{name}}}" in recipe:
                    recipe = recipe.replace(f"{{{name}}}", self.value(name, depth - 1), 1)
            return recipe
        one, other = self.value(family, depth - 1), self.value(family, depth - 1)
        if rng.random() < 0.4:
            otherwise = rng.choice(["", f" ELSE {other}"])
            return f"CASE WHEN {self.condition(depth - 1)} THEN {one}{otherwise} END"
        return f"{rng.choice(['coalesce', 'ifnull', 'nullif', 'least', 'greatest'])}({one}, {other})"

    def condition(self, depth: int) -> str:
        """A condition in brackets."""
        rng, family = self.rng, self.family()
        if depth > 0 and rng.random() < 0.45:
            one, other = self.condition(depth - 1), self.condition(depth - 1)
            forms = [f"{one} AND {other}", f"{one} OR {other}", f"{one} OR {other}", f"NOT {one}", f"{one} IS NOT TRUE"]
            return f"({rng.choice(forms)})"
        value, negation = self.value(family, depth - 1), rng.choice(["", "", "NOT "])
        partner = rng.choice([family] * 4 + PARTNERS.get(family, []))
        match rng.randrange(8):
            case 0:
                return f"({value} IS {negation}NULL)"
            case 1:
                return f"({value} {negation}IN ({', '.join(self.literal(partner) for _ in range(rng.randint(1, 6)))}))"
            case 2:
                return f"({value} {negation}BETWEEN {self.literal(partner)} AND {self.value(partner, 0)})"
            case 3 if family == "text":
                return f"({value} {negation}{rng.choice(['LIKE', 'ILIKE'])} '{rng.choice(PATTERNS)}')"
            case 4:
                return f"({value} {rng.choice(COMPARISONS)} {self.value(partner, depth - 1)})"
            case _:
                left, right = rng.sample([value, self.literal(partner)], 2)
                return f"({left} {rng.choice(COMPARISONS)} {right})"

    def aggregate(self) -> Column:
        """An aggregate whose result does not depend on the order of rows."""
        rng, family = self.rng, self.family()
        value = self.value(family, 1)
        calls = [("count(*)", "integer"), (f"count({value})", "integer"), (f"count(DISTINCT {value})", "integer")]
        calls += [
            (f"{name}({value})", family)
            for name in (["bool_and", "bool_or"] if family == "boolean" else ["min", "max"])
        ]
        if family in ("integer", "float", "decimal"):
            calls += [(f"sum({value})", family)] * 3 + [(f"sum(DISTINCT {value})", family)]
        call, result = rng.choice(calls)
        if rng.random() < 0.15:
            call += f" FILTER (WHERE {self.condition(0)})"
        # DuckDB widens a sum to 128 bits, and then rounds the decimals that meet it to its scale.
        narrower = {"integer": "BIGINT", "decimal": "DECIMAL(24, 4)"}.get(result) if call.startswith("sum") else None
        return (f"CAST({call} AS {narrower})" if narrower else call), result

    def window(self) -> Column:
        """A window function that gives tied rows the same value."""
        rng, family = self.rng, self.family()
        partition = f"PARTITION BY {rng.choice(self.columns)[0]}" if rng.random() < 0.7 else ""
        over = f"OVER ({partition} ORDER BY {rng.choice(self.columns)[0]} {direction(rng)}{rng.choice(FRAMES)})"
        value = self.value(family, 0)
        if family == "integer" and rng.random() < 0.4:
            return f"CAST(sum({value}) {over} AS BIGINT)", family
        if family != "boolean" and rng.random() < 0.4:
            return f"{rng.choice(['min', 'max'])}({value}) {over}", family
        return f"CAST({rng.choice(['rank()', 'dense_rank()', f'count({value})'])} {over} AS BIGINT)", "integer"


def direction(rng: Random) -> str:
    """An order that leaves nothing to an engine's defaults."""
    return f"{rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
