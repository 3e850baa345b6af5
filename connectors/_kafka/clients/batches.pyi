from typing import Self, final

@final
class Columns:
    @property
    def offsets(self) -> list[int]: ...
    @property
    def values(self) -> list[bytes | None]: ...
    @property
    def times(self) -> list[float | None] | None: ...
    @property
    def keys(self) -> list[bytes | None] | None: ...
    @property
    def headers(self) -> list[list[tuple[str, bytes | None]]] | None: ...
    def __new__(cls, with_times: bool, with_keys: bool) -> Self: ...
    def add(
        self,
        records: bytes | memoryview,
        count: int,
        base_offset: int,
        base_time: int,
        is_append_time: bool,
        from_offset: int,
    ) -> None: ...
