"""Errors that are reported to users."""

# Loading a library or starting a thread fails with these instead of a MemoryError.
OUT_OF_MEMORY_MESSAGES = (
    "failed to map segment",
    "Cannot allocate memory",
    "can't start new thread",
)


class UserError(Exception):
    """An error that the user can correct. `code` identifies its cause in every language."""

    def __init__(self, message: object, *, code: str = "invalid") -> None:
        super().__init__(message)
        self.code = code


def is_out_of_memory(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, MemoryError)
        or any(message in str(error) for message in OUT_OF_MEMORY_MESSAGES)
        or is_out_of_memory(error.__context__)
    )
