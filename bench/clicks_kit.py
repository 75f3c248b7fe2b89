"""A wide, skewed table of page views, and top-k and high-cardinality queries on it.

Each view draws a visitor, a page, a referrer and a search from Zipf distributions. What describes one of those, such as
a page's title, is a hash of its rank, so no list of them is held and the size is unbounded.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray

Ids = NDArray[np.int64]

ROWS_A_FILE = 1_000_000
START, SECONDS = np.datetime64("2026-03-01", "us"), 30 * 86_400
SITES, REGIONS, CAMPAIGNS = 5_000, 3_000, 400
SYLLABLES = ["ka", "lo", "min", "ter", "su", "vra", "den", "pi", "or", "nu", "sel", "bo", "ti", "gra", "mé", "zü"]
WORDS = ["".join(parts) for length in (2, 3) for parts in product(SYLLABLES, repeat=length)]
BROWSERS = ["Chrome", "Safari", "Firefox", "Edge", "Opera", "Brave", "Vivaldi", "Lynx"]
SYSTEMS = ["Android", "Windows", "iOS", "macOS", "Linux", "ChromeOS"]
LANGUAGES = ["en-US", "de-DE", "fr-FR", "ja-JP", "pt-BR", "en-GB", "es-MX", "it-IT", "nb-NO", "pl-PL"]
WIDTHS = [390, 1920, 412, 1366, 1536, 2560, 820, 3840]
STATUSES = {200: 0.93, 304: 0.04, 404: 0.025, 500: 0.005}


def zipf(evenly: NDArray[np.float64], count: int, head: int = 1) -> Ids:
    """Turns numbers in [0, 1) into ranks below `count`, where rank r has about the weight 1 / (r + head)."""
    return np.minimum((head * (1 + count / head) ** evenly - head).astype(np.int64), count - 1)


def hashed(ids: Ids, salt: int) -> Ids:
    """63 random bits for each id, by SplitMix64."""
    bits = ids.astype(np.uint64) + np.uint64(salt * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits ^ (bits >> np.uint64(31))) >> np.uint64(1), np.int64)


def trait(ids: Ids, salt: int, count: int, head: int = 1) -> Ids:
    """A skewed number below `count`, which is the same wherever an id recurs."""
    return zipf(hashed(ids, salt) / 2**63, count, head)


def choice(ids: Ids, salt: int, values: list[str] | list[int]) -> pa.Array:
    """One of `values` for each id, the earlier ones more often."""
    return pa.array(values).take(trait(ids, salt, len(values)))


def join(*parts: pa.Array | Ids | str, by: str = "") -> pa.Array:
    """Concatenates columns and constants, leaving NULLs out."""
    texts = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, by, null_handling="skip")


def words(ids: Ids, salt: int, most: int, by: str) -> pa.Array:
    """From one to `most` words for each id."""
    encoded = pa.array(ids).dictionary_encode()
    ids = encoded.dictionary.to_numpy()
    vocabulary, lengths = pa.array(WORDS), hashed(ids, salt) % most
    places = (pa.array(trait(ids, salt + 1 + n, len(WORDS), head=20), mask=lengths < n) for n in range(most))
    return join(*map(vocabulary.take, places), by=by).take(encoded.indices)


def site_of(pages: Ids) -> Ids:
    """The site that each page is on."""
    return trait(pages, 1, SITES)


def host(sites: Ids) -> pa.Array:
    """Each site's name."""
    every = np.arange(SITES)
    return join(words(every, 100, 2, "-"), every, ".example").take(sites)


def url(pages: Ids) -> pa.Array:
    """Each page's address."""
    return join("https://", host(site_of(pages)), "/", words(pages, 200, 6, "/"), "?item=", hashed(pages, 2) % 10**9)


def views(rng: Generator, ids: Ids, total: int) -> pa.Table:
    """The rows with these ids, of a table of `total` rows in order of time."""
    rows = len(ids)
    visitor, page, source, search = (zipf(rng.random(rows), total, head) for head in (200, 10, 10, 5))
    seconds, region = ids * SECONDS // total, trait(visitor, 3, REGIONS)
    at = START + seconds.astype("timedelta64[s]")
    browser, system = choice(visitor, 4, BROWSERS), choice(visitor, 5, SYSTEMS)
    campaign = np.where(rng.random(rows) < 0.04, 1 + zipf(rng.random(rows), CAMPAIGNS), 0)

    def sometimes(share: float, values: pa.Array, otherwise: str | None = "") -> pa.Array:
        return pc.if_else(rng.random(rows) < share, values, pa.scalar(otherwise, values.type))

    columns = {
        "view_id": hashed(ids, 6),
        "viewed_at": at,
        "viewed_on": at.astype("datetime64[D]"),
        "visitor_id": hashed(visitor, 7),
        "visit_key": join(hashed(visitor, 8) % 10**12, seconds // 3600, by="-"),
        "address": (hashed(visitor // 3, 9) % 2**31).astype(np.int32),
        "region_id": region.astype(np.int32),
        "city": words(region, 300, 2, " "),
        "locale": choice(region, 10, LANGUAGES),
        "browser": browser,
        "platform": system,
        "agent": join("Mozilla/5.0 (", system, ") ", browser, "/", 140 - trait(visitor, 11, 60), ".0"),
        "device": pc.if_else(hashed(visitor, 12) % 4 == 0, words(trait(visitor, 13, 300), 400, 2, " "), ""),
        "screen_width": choice(visitor, 14, WIDTHS).cast(pa.int16()),
        "age": pa.array((18 + hashed(visitor, 15) % 60).astype(np.int16), mask=hashed(visitor, 16) % 3 == 0),
        "site_id": site_of(page).astype(np.int32),
        "host": host(site_of(page)),
        "url": url(page),
        "title": words(page, 500, 10, " "),
        "referrer": sometimes(0.7, url(source)),
        "search": sometimes(0.15, words(search, 600, 5, " ")),
        "campaign_id": campaign.astype(np.int16),
        "experiment": sometimes(0.2, join("trial-", trait(visitor, 17, 50)), None),
        "status": rng.choice(np.array(list(STATUSES), np.int16), rows, p=list(STATUSES.values())),
        "is_reload": rng.random(rows) < 0.1,
        "load_ms": rng.lognormal(6, 1, rows).astype(np.int32),
        "bytes_sent": rng.lognormal(11, 1.5, rows).astype(np.int64),
        "scroll_share": rng.random(rows).round(3),
        "revenue": np.where(campaign > 0, rng.exponential(2, rows), 0),
    }
    return pa.table(columns)


def generate(rng: Generator, rows: int, folder: Path) -> None:
    """Writes the table as Parquet files."""
    folder.mkdir(parents=True)
    for number, first in enumerate(range(0, rows, ROWS_A_FILE)):
        table = views(rng, np.arange(first, min(first + ROWS_A_FILE, rows)), rows)
        pq.write_table(table, folder / f"{number:04}.parquet", row_group_size=ROWS_A_FILE // 4, write_page_index=True)


def top(keys: str, more: str = "", where: str = "", limit: str = "10") -> str:
    """The most frequent groups. Their keys break ties, which on a long tail could span millions of rows."""
    select = ", ".join(filter(None, (keys, "count(*) AS n", more)))
    return f"SELECT {select} FROM t {where and f'WHERE {where} '}GROUP BY {keys} ORDER BY n DESC, {keys} LIMIT {limit}"


QUERIES = {
    "totals": "SELECT count(*), sum(bytes_sent), avg(load_ms), sum(revenue), count(age) FROM t WHERE status = 200",
    "distinct visitors": "SELECT count(DISTINCT visitor_id) FROM t",
    "distinct urls": "SELECT count(DISTINCT url) FROM t",
    "campaigns": top("campaign_id", "sum(revenue) AS earned", "campaign_id <> 0"),
    "regions": top("region_id", "count(DISTINCT visitor_id) AS visitors, avg(age) AS mean_age"),
    "devices": top("platform, device", "count(DISTINCT visitor_id) AS visitors", "device <> ''"),
    "agents": top("agent, locale, experiment", "avg(scroll_share) AS scrolled"),
    "searches": top("search", where="search <> ''"),
    "visitors": top("visitor_id"),
    "visitors' searches": top("visitor_id, search", where="search <> ''"),
    "visits": top("visit_key", "max(load_ms) AS slowest"),
    "unique pairs": top("view_id, address", "sum(bytes_sent) AS sent"),
    "urls": top("url"),
    "titles of a week": top(
        "title", where="viewed_on BETWEEN DATE '2026-03-09' AND DATE '2026-03-15' AND NOT is_reload"
    ),
    "paths into a site": top("referrer, url", where="site_id = 1 AND referrer <> ''", limit="10 OFFSET 100"),
    "one word": "SELECT count(*) FROM t WHERE url LIKE '%vraden%'",
    "two patterns": top("host", "min(url) AS one_url", "title LIKE '%kamin%' AND referrer NOT LIKE '%/lo%'"),
    "long titles": (
        "SELECT site_id, avg(char_length(title)) AS letters, count(*) AS n FROM t "
        "GROUP BY site_id HAVING count(*) > 20 ORDER BY letters DESC, site_id LIMIT 25"
    ),
    "referring hosts": (
        r"SELECT regexp_replace(referrer, '^https://([^/]+)/.*$', '\1') AS origin, count(*) AS n FROM t "
        "WHERE referrer <> '' GROUP BY origin ORDER BY n DESC, origin LIMIT 25"
    ),
    "busy minutes": (
        "SELECT viewed_on, extract(hour FROM viewed_at) AS h, extract(minute FROM viewed_at) AS m, "
        "sum(bytes_sent) AS sent FROM t GROUP BY viewed_on, h, m ORDER BY sent DESC, viewed_on, h, m LIMIT 10"
    ),
    "slowest views": "SELECT view_id, load_ms, url, title, agent, city FROM t ORDER BY load_ms DESC, view_id LIMIT 10",
    "latest searches": "SELECT search, url FROM t WHERE search <> '' ORDER BY viewed_at DESC, view_id LIMIT 10",
}
