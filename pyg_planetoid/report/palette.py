"""The colours of classes, the same in the report and in the plots."""

import colorsys

_FIRST = "#2f6fdb #f28522 #1fa774 #df3d5c #8e5bd6 #14b1cf #c9a400 #e377c2 #8c5a3c #6b7785".split()  # noqa: SIM905


def class_colors(count: int) -> list[str]:
    """Ten chosen colours, and then hues a golden angle apart."""
    more = (colorsys.hls_to_rgb(0.382 * i % 1, 0.35 + i % 3 / 8, 0.6) for i in range(count - 10))
    return _FIRST[:count] + ["#" + bytes(int(255 * part) for part in rgb).hex() for rgb in more]
