#!/usr/bin/env bash
# Builds the example sketch for an Uno, and runs it on a simulated ATmega328P, whose int has 16 bits.
# It needs Debian's gcc-avr, avr-libc, arduino-core-avr and libsimavr-dev, and Nervelane in .venv.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
avr=/usr/share/arduino/hardware/arduino/avr
core=$avr/cores/arduino
flags=(-mmcu=atmega328p -DF_CPU=16000000L -Os -ffunction-sections -fdata-sections -I$core -I$avr/variants/standard)

for name in wiring wiring_digital wiring_analog hooks; do avr-gcc "${flags[@]}" -c $core/$name.c -o "$work/$name.o"; done
avr-g++ "${flags[@]}" -std=gnu++11 -fno-exceptions -fno-threadsafe-statics -Wl,--gc-sections -Iclients/arduino/src \
    -include Arduino.h "$work"/*.o $core/{main,HardwareSerial,HardwareSerial0,Print,abi}.cpp \
    -x c++ clients/arduino/examples/Hand/Hand.ino -o "$work/hand.elf"
avr-size "$work/hand.elf"
cc -O2 -I/usr/include/simavr tests/clients/programs/uno.c -lsimavr -o "$work/uno"

# A fist at full speed each 50 ms, for half a second.
.venv/bin/python - <<'END' | "$work/uno" "$work/hand.elf" | grep pin | tee "$work/pins"
from nervelane.service.outputs import frame
fist = {"state": "active", "label": "fist", "controls": {"speed": 1.0}, "fresh": True, "valid_for_ms": 250}
for ms in range(50, 501, 50):
    print(ms, frame.encode(fist | {"sent_at": 70_000.0005 + ms / 1000}, session=1).hex())
END
awk 'NR == 1 && $3 == 1 && $5 < 210 { on = 1 } NR == 2 && $3 == 0 && $5 > 745 && $5 < 760 { off = 1 }
     END { exit !(on && off && NR == 2) }' "$work/pins"
echo "The motor runs, and stops 250 ms after the last frame."
