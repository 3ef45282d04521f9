// Stands in for an Arduino, to run a sketch on this machine. Its serial line is standard input, and it prints each
// change of a pin with the time.
#include <math.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

const int OUTPUT = 1;

static double seconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static uint32_t millis() { return (uint32_t)(uint64_t)(1000 * seconds()); }

static void pinMode(uint8_t, int) {}

static void analogWrite(uint8_t pin, int value) {
    static int levels[256];
    if (levels[pin] == value) return;
    levels[pin] = value;
    printf("{\"pin\": %d, \"level\": %d, \"at\": %.4f}\n", pin, value, seconds());
    fflush(stdout);
}

static void digitalWrite(uint8_t pin, bool value) { analogWrite(pin, value); }

static struct {
    void begin(long) {}
    int available() {
        int count = 0;
        ioctl(0, FIONREAD, &count);
        return count;
    }
    int read() {
        uint8_t byte;
        return ::read(0, &byte, 1) == 1 ? byte : -1;
    }
} Serial;

void setup();
void loop();

int main() {
    pollfd input = {0, POLLIN, 0};
    for (setup();; poll(&input, 1, 2)) loop();
}
