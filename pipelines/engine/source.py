"""What a stream offers, once the user's corrections are applied."""

from nervelane.pipelines.channels import devices, names
from nervelane.pipelines.channels.matching import SignalInfo
from nervelane.pipelines.channels.units import scaled
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.engine.settings import Source
from nervelane.pipelines.lsl.inlet import SignalInlet


def describe(inlet: SignalInlet, source: Source) -> SignalInfo:
    """The stream's channels. Raises `MismatchError` if `source` names some that it doesn't have."""
    what = f'stream "{inlet.found.summary["name"]}"'
    if source.labels and len(source.labels) != inlet.channels:
        raise MismatchError(
            f"source.labels has {len(source.labels)} names, but {what} has {inlet.channels} channels."
        )
    channels = names.complete(source.labels or inlet.metadata("label"), inlet.channels)
    device = devices.recognise(inlet.found.summary["name"], channels, inlet.rate_hz)
    spelt = [unit or (device.unit if device else "") for unit in inlet.metadata("unit")]
    given = zip(spelt, inlet.metadata("scaling_factor"), strict=True)
    units = [scaled(source.unit or unit, factor) for unit, factor in given]
    if source.channels:
        signal = [column_of(name, channels, what) for name in source.channels]
        if len(set(signal)) < len(signal):
            raise MismatchError(f"source.channels names a channel twice: {listed(source.channels)}.")
    else:
        signal = devices.stream_signal(device, channels, inlet.metadata("type"), spelt)
    return SignalInfo(
        what, channels, units, inlet.rate_hz, signal or range(inlet.channels), bool(source.channels)
    )


def column_of(name: str, channels: tuple[str, ...], what: str) -> int:
    """Where a channel that the user named is."""
    keys = [names.key(channel) for channel in channels]
    if names.key(name) not in keys:
        raise MismatchError(f'There is no channel "{name}" in {what}. It has {listed(channels)}.')
    return keys.index(names.key(name))


def check_unchanged(before: SignalInfo, now: SignalInfo) -> None:
    """For channels that were matched by position, nothing else tells one amplifier from another."""
    old, new = ([info.channels[column] for column in info.signal] for info in (before, now))
    if list(map(names.key, old)) != list(map(names.key, new)):
        raise MismatchError(
            f"The channel labels of {now.what} were {listed(old)}, and are now {listed(new)}. "
            "If it is the right amplifier, name its channels in source.channels."
        )
