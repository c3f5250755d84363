from fatkernel._native import UnsupportedError


class CaptureError(UnsupportedError):
    """The step does something that a CUDA graph cannot repeat. The message names the operator."""

    __module__ = "fatkernel.torch"
