"""Each node's quarter hours, from a file of readings or from the hub's database."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dinwatch.core.indicators.days import quarter_of
from dinwatch.core.indicators.tally import Tally
from dinwatch.core.readings_file import read_samples

Quarters = dict[int, Tally]


@dataclass
class Source:
    location: str
    nodes: list[str]  # all of them, if empty
    start_s: float
    end_s: float
    trust_clocks: bool
    skipped: Counter[str] = field(default_factory=Counter)

    def places(self) -> Iterator[tuple[str, str, Quarters]]:
        """Node, site and quarters. A moved node starts a new history."""
        if "://" in self.location:
            return self._from_database()
        with Path(self.location).open("rb") as file:
            start = file.read(16) if file.seekable() else b""
        return self._from_database() if start.startswith(b"SQLite format 3") else self._from_file()

    def _from_database(self) -> Iterator[tuple[str, str, Quarters]]:
        import sqlalchemy as sa

        from dinwatch_deploy.hub import history, schema

        with schema.open_database(self.location, create=False).connect() as connection:
            for node in self.nodes or sorted(connection.scalars(sa.select(schema.streams.c.node).distinct())):
                sites: defaultdict[str, Quarters] = defaultdict(dict)
                for start_s, site, tally in history.quarters(connection, node, self.start_s, self.end_s, 0):
                    sites[site][start_s] = tally
                yield from ((node, site, quarters) for site, quarters in sites.items())

    def _from_file(self) -> Iterator[tuple[str, str, Quarters]]:
        places: defaultdict[tuple[str, str], Quarters] = defaultdict(lambda: defaultdict(Tally))
        seen: defaultdict[tuple[str, str], set[float]] = defaultdict(set)
        for sample in read_samples(Path(self.location), self.skipped):
            start_s, known = sample.start.timestamp(), seen[sample.node, sample.store_id]
            if self.nodes and sample.node not in self.nodes:
                continue
            if not (sample.is_dated or self.trust_clocks):
                self.skipped["readings whose clock was not set (see --trust-clocks)"] += 1
            elif (identity := sample.seq or start_s) in known:
                self.skipped["duplicates"] += 1
            elif self.start_s <= start_s < self.end_s:
                known.add(identity)
                sample.laeq_1s_db = (
                    None  # no report uses the distribution, which would take most of the memory
                )
                places[sample.node, sample.site or ""][quarter_of(start_s)].add(sample)
        yield from ((*place, places[place]) for place in sorted(places))
