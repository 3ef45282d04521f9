"""Trains a PyTorch network on exported windows, and writes it as ONNX. See docs/importing.md.

nervelane export-features emg arm.npz --windows -o train.npz
python examples/network/train.py emg train.npz net.onnx
nervelane import-model net.onnx --features train.npz -o grip.safetensors
"""

import argparse

import numpy as np
import torch
from torch import nn

from nervelane.pipelines import load_features

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Scaled(nn.Module):
    """A pipeline gives the network what was exported, so any scaling must be one of its layers."""

    def __init__(self, table):
        super().__init__()
        some = table.windows[:: len(table.windows) // 500 + 1]
        self.register_buffer("scale", torch.tensor(1 / float(some.std())))

    def forward(self, windows):
        return windows * self.scale


class LogPower(nn.Module):
    def forward(self, signal):
        return torch.log(signal.square().mean(dim=-1) + 1e-6)


def eeg_network(table):
    """Filters in time, then across the channels, and the logarithm of each one's power."""
    channels = table.windows.shape[1]
    return nn.Sequential(
        Scaled(table),
        nn.Unflatten(1, (1, channels)),
        nn.Conv2d(1, 8, (1, 25), bias=False),
        nn.Conv2d(8, 16, (channels, 1), groups=8, bias=False),
        nn.BatchNorm2d(16),
        LogPower(),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(16, len(table.class_names)),
    )


def emg_network(table):
    """Three convolutions in time, each over all channels."""
    return nn.Sequential(
        Scaled(table),
        *(nn.Conv1d(table.windows.shape[1], 32, 7, stride=2), nn.BatchNorm1d(32), nn.ReLU()),
        *(nn.Conv1d(32, 64, 5, stride=2), nn.BatchNorm1d(64), nn.ReLU()),
        nn.Conv1d(64, 64, 3),
        LogPower(),
        nn.Dropout(0.3),
        nn.Linear(64, len(table.class_names)),
    )


class Recurrent(nn.Module):
    """A regression. It takes a window and its state, and gives the targets and its next state."""

    def __init__(self, table):
        super().__init__()
        self.front = nn.Sequential(Scaled(table), LogPower())
        self.memory = nn.GRU(table.windows.shape[1], 32, batch_first=True)
        self.last = nn.Linear(32, table.targets.shape[1])
        self.register_buffer("mean", torch.tensor(table.targets.mean(axis=0), dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(table.targets.std(axis=0), dtype=torch.float32))

    def over(self, sequences, state=None):
        """`sequences` is (batch, hops, channels, samples)."""
        hidden, state = self.memory(self.front(sequences), state)
        return self.last(hidden) * self.spread + self.mean, state

    def forward(self, windows, state):
        targets, state = self.over(windows[:, None], state)
        return targets[:, 0], state


NETWORKS = {"eeg": eeg_network, "emg": emg_network, "recurrent": Recurrent}


def class_loss(network, table, rng):
    """Of a batch in which each class is as likely as any other."""
    chances = 1 / np.bincount(table.labels)[table.labels]
    rows = rng.choice(len(chances), 64, p=chances / chances.sum())
    windows, labels = (torch.tensor(each[rows], device=DEVICE) for each in (table.windows, table.labels))
    return nn.functional.cross_entropy(network(windows), labels, label_smoothing=0.05)


def sequence_loss(network, table, rng, hops=40):
    """Of a batch of sequences, none of which runs over a gap."""
    starts = np.flatnonzero(table.stretches[hops:] == table.stretches[:-hops])
    rows = rng.choice(starts, 16)[:, None] + np.arange(hops)
    windows, targets = (torch.tensor(each[rows], device=DEVICE) for each in (table.windows, table.targets))
    return ((network.over(windows)[0] - targets) / network.spread).square().mean()


def train(kind, table, steps):
    torch.manual_seed(0)
    network, rng = NETWORKS[kind](table).to(DEVICE), np.random.default_rng(0)
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=steps)
    for _ in range(steps):
        optimizer.zero_grad()
        (sequence_loss if kind == "recurrent" else class_loss)(network, table, rng).backward()
        optimizer.step()
        schedule.step()
    return network.cpu().eval()


def export(network, table, path):
    example = [torch.tensor(table.windows[:1]), *[torch.zeros(1, 1, 32)] * isinstance(network, Recurrent)]
    torch.onnx.export(network, tuple(example), path, external_data=False, opset_version=18, verbose=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=NETWORKS)
    parser.add_argument("features", help="from export-features --windows")
    parser.add_argument("output", help="the .onnx file to write")
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()
    exported = load_features(arguments.features)  # The windows stay on the disk.
    export(train(arguments.kind, exported, arguments.steps), exported, arguments.output)
