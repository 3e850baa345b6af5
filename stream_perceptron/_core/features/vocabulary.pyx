"""Names, interned to rows. A dict of str would take three times the memory."""

cimport cython

include "rows.pxi"
include "forgetting.pxi"

# Differs in each process, so that no stream of names is slow in all of them.
cdef uint64_t INDEX_SEED = <uint64_t><Py_ssize_t>hash("vocabulary")


@cython.final
cdef class Vocabulary:
    """Names in one buffer, under a hash index with linear probing, which omits vacant rows."""

    def __cinit__(self):
        self.text, self.spans, self.index = Table(1), Table(sizeof(Span)), Table(sizeof(Cell))
        self.seed, self.in_order = INDEX_SEED, True
        self.resize_index(0)

    cdef int32_t add(self, const char* name, Py_ssize_t size) except -1:
        """The name's row, which is the next one if the name is new."""
        cdef uint32_t hash = self.hash(name, size)
        cdef int32_t row = self.cell(name, size, hash).row - 1
        return row if row >= 0 else self.append(name, size, hash)

    cdef int32_t append(self, const char* name, Py_ssize_t size, uint32_t hash) except -1:
        """The next row, for a name that has none."""
        if 2 * (self.size + 1) > self.mask:
            self.resize_index(self.size + 1)
        self.spans.reserve(self.size + 1)
        cdef Span span = self.store(name, size)
        self.span(self.size)[0] = span
        self.size += 1
        if not is_vacant_name(name, size):
            self.cell(name, size, hash)[0] = Cell(hash, self.size)
        return self.size - 1

    cdef Span store(self, const char* name, Py_ssize_t size) except *:
        if self.text_size + size > 0x7FFFFFFF:
            raise MemoryError("feature names take 2 GiB: lower max_features")
        self.text.reserve(self.text_size + size)
        memcpy(self.text.data + self.text_size, name, size)
        self.text_size += size
        return Span(self.text_size - size, size)

    cdef void truncate(self, Py_ssize_t size) noexcept:
        """Takes back the names last added."""
        while self.size > size:
            self.unindex(self.size - 1)
            self.size -= 1
            self.text_size = self.span(self.size).start

    cdef int vacate(self, int32_t row, bytes mark) except -1:
        """Gives up the row's name. `mark` is a vacant name."""
        cdef Span span = self.store(mark, len(mark))
        cdef Py_ssize_t size
        cdef const char* name = self.name(row, &size)
        if not is_vacant_name(name, size):
            self.unindex(row)
        self.waste += self.span(row).size
        self.span(row)[0] = span
        self.in_order = False
        # Compacting only once half of the text is dead keeps the cost for each name constant.
        return self.compact() if 2 * self.waste > self.text_size + self.size else 0

    cdef void move_last(self, int32_t row) noexcept:
        """Gives a vacant row the last row's name, and drops the last row."""
        cdef Span* spans = self.span(0)
        self.size -= 1
        self.cell_of(self.size).row = row + 1
        self.waste += spans[row].size
        spans[row] = spans[self.size]
        self.in_order = False

    cdef Cell* cell_of(self, int32_t row) noexcept:
        cdef Py_ssize_t size
        cdef const char* name = self.name(row, &size)
        return self.cell(name, size, self.hash(name, size))

    cdef void unindex(self, int32_t row) noexcept:
        """Empties the row's cell, and moves back the later ones whose probes passed over it."""
        cdef Cell* cells = <Cell*>self.index.data
        cdef uint32_t mask = self.mask, hole = self.cell_of(row) - cells
        cdef uint32_t at = (hole + 1) & mask
        while cells[at].row:
            if (at - cells[at].hash) & mask >= (at - hole) & mask:
                cells[hole], hole = cells[at], at
            at = (at + 1) & mask
        cells[hole].row = 0

    cdef int resize_index(self, Py_ssize_t names) except -1:
        cdef Py_ssize_t i, count = 64
        while count <= 2 * names + 1:
            count *= 2
        cdef Table index = Table(sizeof(Cell))
        index.reserve(count)
        cdef Cell* old = <Cell*>self.index.data
        cdef Cell* cells = <Cell*>index.data
        cdef uint32_t at, mask = count - 1
        for i in range(<Py_ssize_t>self.mask + 1):
            if old[i].row:
                at = old[i].hash & mask
                while cells[at].row:
                    at = (at + 1) & mask
                cells[at] = old[i]
        self.index, self.mask = index, mask
        return 0

    cdef int compact(self) except -1:
        cdef Table text = Table(1)
        text.reserve(self.text_size - self.waste)
        cdef Span* spans = self.span(0)
        cdef Py_ssize_t row, at = 0
        for row in range(self.size):
            memcpy(text.data + at, self.text.data + spans[row].start, spans[row].size)
            spans[row].start = at
            at += spans[row].size
        self.text, self.text_size, self.waste, self.in_order = text, at, 0, True
        return 0

    cdef dict dump(self):
        """The names end to end, and where each ends."""
        if not self.in_order:
            self.compact()
        cdef Table ends = Table(sizeof(uint32_t))
        ends.reserve(self.size)
        cdef Span* spans = self.span(0)
        cdef Py_ssize_t row
        for row in range(self.size):
            (<uint32_t*>ends.data)[row] = spans[row].start + spans[row].size
        return {"text": self.text.dump(self.text_size), "ends": ends.dump(self.size)}

    cdef int restore(self, dict saved) except -1:
        cdef Table table = Table(sizeof(uint32_t))
        cdef Py_ssize_t row, size, rows = table.restore(saved["ends"])
        cdef uint32_t* ends = <uint32_t*>table.data
        cdef uint32_t hash, start = 0
        cdef Cell* cell
        self.size, self.waste, self.in_order = 0, 0, True
        self.index, self.mask = Table(sizeof(Cell)), 0
        self.resize_index(rows)
        self.text_size = self.text.restore(saved["text"])
        self.spans.reserve(rows)
        for row in range(rows):
            if not start <= ends[row] <= self.text_size:
                raise ValueError("the feature names are out of order")
            size = ends[row] - start
            self.span(row)[0] = Span(start, size)
            if not is_vacant_name(self.text.data + start, size):
                hash = self.hash(self.text.data + start, size)
                cell = self.cell(self.text.data + start, size, hash)
                if cell.row:
                    raise ValueError("a feature is named twice")
                cell[0] = Cell(hash, row + 1)
            start = ends[row]
        self.size, self.text_size = rows, start
        return 0
