"""Tames the heavy tails and the outliers of continuous columns."""

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.data.fitted_module import FittedModule

_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.98)
# A column is heavy-tailed if its middle 96% span this many interquartile ranges. A normal one has
# 3. Columns with both signs get more room, since they may be the axes of an embedding.
_HEAVY_POSITIVE, _HEAVY_SIGNED = 4.5, 8.0
# A logarithm tells apart no values below this share of the large ones.
_RESOLUTION = 1e-4
_CODE_SHARE, _CODE_MARGIN = 0.005, 0.1


class Tails(FittedModule):
    """Takes the logarithm of heavy-tailed columns, and clips every column far outside its bulk.

    Both keep the order of a column's values, and neither changes a normal column within six
    standard deviations. NaN stays NaN. Before :meth:`learn` it changes nothing.

    Attributes:
        heavy: ``[H]``, the columns that become ``sign(d) log(1 + |d|)``.
        origin: ``[H]``; ``d`` is ``(x - origin) / unit``.
        unit: ``[H]``.
        low: ``[K]``, the least value of each column after that.
        high: ``[K]``, the greatest.
    """

    heavy: Tensor
    origin: Tensor
    unit: Tensor
    low: Tensor
    high: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("origin", "unit", "low", "high"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("heavy", torch.empty(0, dtype=torch.long))

    def learn(self, sample: Tensor) -> "Tails":
        """Learns from ``[R, K]`` rows, which may hold NaN."""
        least = sample.nan_to_num(torch.inf).amin(dim=0)
        most = sample.nan_to_num(-torch.inf).amax(dim=0)
        # Zeros and the two extremes are left out, as codes such as 0, -1 and 99999 may be common.
        inner = sample.masked_fill((sample == 0) | (sample == least) | (sample == most), torch.nan)
        levels = _quantiles(inner)
        levels = levels.masked_fill(levels.isnan() & (least < 0) & (most > 0), 0)
        low, tenth, first, median, third, high = levels

        positive, middle = low > 0, third - first
        ratio = torch.where(positive, _HEAVY_POSITIVE, _HEAVY_SIGNED)
        self.heavy = ((high - low > ratio * middle) & (high > low)).nonzero().view(-1)
        self.origin = median.masked_fill(positive, 0)[self.heavy]
        unit = torch.where(positive, tenth, 2 * middle).maximum(_RESOLUTION * (high - low))
        self.unit = unit[self.heavy]

        ends = torch.stack([least, most])
        is_code = (ends != 0) & ((sample == ends[:, None]).sum(dim=1) > _CODE_SHARE * len(sample))
        least, low, high, most = self._squashed(torch.stack([least, low, high, most]))
        margin = torch.where(high > low, high - low, 3 * torch.minimum(low - least, most - high))
        # A common code far outside the bulk ends just beside it, or it would set the scale.
        is_code &= (torch.stack([low - least, most - high]) > margin) & (high > low)
        below, above = margin * torch.where(is_code, _CODE_MARGIN, 1.0)
        self.low, self.high = low - below, high + above
        # A column of two values has no bulk to go by, and one that looks constant has no bounds.
        width = (most - least).where(most > least, torch.nan)
        self.low = self.low.where(~low.isnan(), least - width).nan_to_num(-torch.inf)
        self.high = self.high.where(~low.isnan(), most + width).nan_to_num(torch.inf)
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self._squashed(x).clamp(self.low, self.high) if self.low.numel() else x

    def _squashed(self, x: Tensor) -> Tensor:
        if not self.heavy.numel():
            return x
        away = (x.index_select(1, self.heavy) - self.origin) / self.unit
        return x.index_copy(1, self.heavy, away.abs().log1p().copysign(away).to(x.dtype))


def _quantiles(x: Tensor) -> Tensor:
    """``[len(_LEVELS), K]`` values of each column, rounded toward its median, and NaN for none."""
    last = (x.isnan().logical_not().sum(dim=0) - 1).clamp(min=0)
    levels = torch.tensor(_LEVELS, device=x.device)[:, None]
    place = torch.where(levels < 0.5, (levels * last).ceil().minimum(last // 2), levels * last)
    ordered = np.sort(x.t().contiguous().cpu().numpy())  # many times quicker than torch's sort
    return torch.from_numpy(ordered).to(x.device).t().gather(0, place.long())
