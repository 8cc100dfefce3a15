"""What a model needs so that it can be saved, and opened by `load`."""

from typing import Any, ClassVar, Self

from orebody._base.archive import write_archive
from orebody._base.checks import flag
from orebody._base.files import PathLike


class Saveable:
    """A model that `orebody.workflow.saved.KINDS` lists under its `saved_kind`."""

    saved_kind: ClassVar[str]

    def save(self, path: PathLike, keep_rows: bool = False) -> None:
        """Write the model to `path`, for `load` and `orebody apply`.

        Parameters
        ----------
        path
            The file to write.
        keep_rows
            Allow fitted rows in the file. Without it the file holds no id and no row's values,
            and a model that needs fitted rows to give its answers is refused.
        """
        write_archive(path, self.saved_kind, self.to_state(flag("keep_rows", keep_rows)))

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        """What `save` writes: JSON values and numeric arrays."""
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The model, with everything checked that a kernel will trust."""
        raise NotImplementedError

    @classmethod
    def migrate_format_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        """A state of format 1, as format 2 has it."""
        return state
