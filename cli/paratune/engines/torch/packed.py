"""The fast way to a Transformer's loss on a GPU: packed rows, compiled layers and a fused loss.

Every batch has one of three shapes, so the compiler and the attention kernels plan each only once.
R is the number of rows, L their width, and D the model's width.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from paratune.engines.learning import Batch, Rows
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.layers import DecoderLayer, EncoderLayer
from paratune.engines.torch.transformer import Transformer

_FILL = 0.98  # The pairs are spread over so many rows that they would be this full.


def pack(sources: Rows, targets: Rows, width: int) -> NDArray[np.int64]:
    """Returns (rows, 2, 3, width) numbers for the source and the target of each row.

    The three are each token's id, its position in its sentence, and its pair's number from 1.
    Padding is 0 in all of them.
    """
    lengths = np.array([list(map(len, side)) for side in (sources, targets)])
    rows, starts = _place(lengths, width)
    packed = np.zeros((rows.max() + 1, 2, 3, width), np.int64)
    for side, ids in enumerate((sources, targets)):
        pair = np.repeat(np.arange(len(ids)), lengths[side])
        position = np.arange(len(pair)) - (lengths[side].cumsum() - lengths[side])[pair]
        values = np.stack([np.concatenate(ids), position, pair + 1], 1)
        packed[rows[pair], side, :, starts[side][pair] + position] = values
    return packed


def _place(lengths: NDArray[np.int64], width: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Puts the longest pair that is left into the emptiest row, or into a new one.

    Returns each pair's row, and where its source and its target start there.
    """
    count = min(lengths.shape[1], math.ceil(lengths.sum(1).max() / width / _FILL))
    emptiest = [(0, row, 0, 0) for row in range(count)]
    order, places = np.argsort(-lengths.max(0), kind="stable"), []
    for source, target in lengths.T[order].tolist():
        _, row, source_end, target_end = emptiest[0]
        if source_end + source <= width and target_end + target <= width:
            heapq.heappop(emptiest)
        else:
            row, source_end, target_end = len(emptiest), 0, 0
        places.append((row, source_end, target_end))
        ends = source_end + source, target_end + target
        heapq.heappush(emptiest, (max(ends), row, *ends))
    found = np.array(places)[order.argsort()].T
    return found[0], found[1:]


_ROWS = 64, 16, 4  # The heights of the batches. Only the last batch of an update is padded.
_LONGEST = 256  # A pair with more subwords would make every row's attention costly.
_IGNORED = -100


class Packed(NamedTuple):
    rows: np.ndarray | None  # What `pack` returns.
    longer: list[Batch]  # The pairs that fit in no row.


class PackedPath:
    def __init__(
        self, network: Transformer, place: TorchDevice, smoothing: float, max_length: int
    ) -> None:
        self._network, self._place, self._smoothing = network, place, smoothing
        # There is room for the end of the sentence, and kernels are fastest at multiples of 64.
        self._width, self._heights = (min(max_length, _LONGEST) // 64 + 1) * 64, list(_ROWS)
        # A CPU only serves to test this path, so there it is traced but no code is generated.
        backend = "inductor" if place.device.type == "cuda" else "aot_eager"
        compiled = partial(torch.compile, backend=backend, dynamic=False)
        # All layers share one compiled function, which builds far quicker than a whole model.
        self._encode, self._decode = compiled(_encoder_layer), compiled(_decoder_layer)
        self._loss = compiled(_output_loss)

    def pack(self, batches: Sequence[Batch]) -> Packed:
        sources, targets, longer = [], [], list[Batch]()
        for batch in batches:
            for source, target in zip(*batch, strict=True):
                if max(len(source), len(target)) > self._width:
                    longer.append(([source], [target]))
                else:
                    sources.append(source)
                    targets.append(target)
        return Packed(pack(sources, targets, self._width) if sources else None, longer)

    def losses(self, rows: np.ndarray) -> Iterator[Tensor]:
        """Yields the summed loss of one batch after another."""
        remaining = self._place.tensor(rows)
        while len(remaining):
            height = next((h for h in self._heights if h <= len(remaining)), self._heights[-1])
            batch, remaining = remaining[:height], remaining[height:]
            with self._place.autocast():
                loss = self._batch_loss(F.pad(batch, (0,) * 7 + (height - len(batch),)))
            yield loss

    def shrink(self) -> bool:
        """Gives up the largest shape, unless it is the only one."""
        self._heights, earlier = self._heights[1:] or self._heights, self._heights
        return self._heights != earlier

    def _batch_loss(self, batch: Tensor) -> Tensor:
        network = self._network
        source, source_positions, source_pairs = batch[:, 0].unbind(1)  # Each is (R, L).
        target, target_positions, target_pairs = batch[:, 1].unbind(1)
        x = network.with_positions(F.embedding(source, network.source_embedding), source_positions)
        mask = _same_pair(source_pairs, source_pairs)
        for layer in network.encoder:
            x = self._encode(layer, x, mask)
        encoded = network.encoder_top(x)
        # Position 0 reads a zero vector, and so not the end of the sentence before it in the row.
        previous = F.embedding(target.roll(1, 1), network.embedding)
        x = network.with_positions(previous * (target_positions > 0)[..., None], target_positions)
        mask = _same_pair(target_pairs, target_pairs).tril()
        source_mask = _same_pair(target_pairs, source_pairs)
        for layer in network.decoder:
            x = self._decode(layer, x, mask, encoded, source_mask)
        wanted = target.masked_fill(target_pairs == 0, _IGNORED)
        states = network.decoder_top(x)
        loss: Tensor = self._loss(states, *network.output_layer(), wanted, self._smoothing)
        return loss


def _same_pair(queries: Tensor, keys: Tensor) -> Tensor:
    """Returns an (R, 1, L, L) mask. Padding sees everything, as seeing nothing would give NaN."""
    return ((queries[:, :, None] == keys[:, None, :]) | (queries == 0)[:, :, None])[:, None]


def _encoder_layer(layer: EncoderLayer, x: Tensor, mask: Tensor) -> Tensor:
    result: Tensor = layer.feed_forward(layer.attention(x, mask)[0])
    return result


def _decoder_layer(
    layer: DecoderLayer, x: Tensor, mask: Tensor, encoded: Tensor, source_mask: Tensor
) -> Tensor:
    memory = layer.source_attention.remember(encoded)
    x = layer.source_attention(layer.attention(x, mask)[0], memory, source_mask)
    result: Tensor = layer.feed_forward(x)
    return result


def _output_loss(
    states: Tensor, weight: Tensor, bias: Tensor, wanted: Tensor, smoothing: float
) -> Tensor:
    """The compiler fuses all after the product, so no float32 copy of the logits is stored."""
    logits = F.linear(states.flatten(0, 1), weight, bias).float()
    return F.cross_entropy(
        logits, wanted.flatten(), ignore_index=_IGNORED, reduction="sum", label_smoothing=smoothing
    )
