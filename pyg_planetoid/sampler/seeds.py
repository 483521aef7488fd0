"""Seeds for the many draws that one user's seed stands for."""

from hashlib import blake2b

from torch import distributed


def derive_seed(*numbers: int) -> int:
    """A seed in [0, 2**63) that depends on each of ``numbers``, and on the distributed rank."""
    rank = (
        distributed.get_rank() if distributed.is_available() and distributed.is_initialized() else 0
    )
    digest = blake2b(repr((rank, *numbers)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
