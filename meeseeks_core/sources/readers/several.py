"""Several files with the same headings, read as one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from meeseeks_core.errors import BadInput
from meeseeks_core.sources.readers.table import RowBatch, Table


class SeveralFiles(Table):
    def __init__(self, named: Sequence[tuple[str, Table]]) -> None:
        first_name, first = named[0]
        super().__init__(first.file)
        self._named, self._reached = named, 0
        self.columns, self.from_spreadsheet = first.columns, first.from_spreadsheet
        self.form = f"{len(named)} files, the first of them {first.form}"
        if all(table.delimiter == first.delimiter for _, table in named):
            self.delimiter = first.delimiter
        for name, table in named:
            if odd := sorted(set(map(str.casefold, table.columns)) ^ set(map(str.casefold, self.columns))):
                problem = f'Of "{first_name}" and "{name}", only one has the column "{odd[0]}".'
                raise BadInput(f"{problem} Files that are imported together need the same headings.")

    @property
    def size(self) -> int:
        return sum(table.size for _, table in self._named)

    @property
    def done(self) -> int:
        *earlier, latest = (table for _, table in self._named[: self._reached + 1])
        return sum(table.size for table in earlier) + latest.done

    def _read(self) -> Iterator[RowBatch]:
        for index, (name, table) in enumerate(self._named):
            self._reached = index
            headings = {heading: table.column(heading) for heading in self.columns}
            try:
                for batch in table.typed_batches():
                    cells = {heading: batch.cells[own] for heading, own in headings.items()}
                    yield replace(batch, cells=cells, origin=name)
            except BadInput as error:
                error.args = (f"{name}: {error}",)
                raise
            for note in table.notes:
                self.note(f"{name}: {note}")
