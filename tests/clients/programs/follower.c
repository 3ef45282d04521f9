/* Feeds the C receiver from standard input, and prints its commands.
 * With an argument, the input is lines of a time in milliseconds and bytes in hexadecimal. */
#define _POSIX_C_SOURCE 200809L
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "nervelane.h"

static nervelane_receiver receiver;

static void show(const nervelane_command *command, bool is_event) {
    static uint32_t reported;
    printf("{\"state\": \"%s\", \"label\": \"%s\", \"reason\": \"%s\", \"mode\": \"%s\", \"about\": \"%s\", ",
           command->state, command->label, command->reason, command->mode, command->event);
    printf("\"event\": %s, \"lost\": %u, \"damaged\": %u, \"controls\": [", is_event ? "true" : "false",
           receiver.lost_events - reported, receiver.damaged_frames);
    reported = receiver.lost_events;
    for (uint8_t control = 0; control < command->controls; control++) {
        const float value = nervelane_position(command, control);
        printf(isnan(value) ? "%snull" : "%s%.9g", control ? ", " : "", (double)value);
    }
    puts("]}");
    fflush(stdout);
}

static void take(const uint8_t *bytes, long count, uint32_t now_ms) {
    nervelane_command command;
    for (long at = 0; at < count; at++)
        if (nervelane_feed(&receiver, bytes[at], now_ms, &command)) show(&command, true);
    command = nervelane_command_at(&receiver, now_ms);
    show(&command, false);
}

int main(int count, char **arguments) {
    (void)arguments;
    static uint8_t bytes[4096];
    static char line[8400];
    while (count > 1 && fgets(line, sizeof line, stdin)) {
        char *rest;
        const uint32_t now_ms = (uint32_t)strtoul(line, &rest, 10);
        long length = 0;
        for (rest++; *rest != '\n'; rest += 2) sscanf(rest, "%2hhx", &bytes[length++]);
        take(bytes, length, now_ms);
    }
    while (count == 1) {
        struct pollfd input = {0, POLLIN, 0};
        struct timespec now;
        const long length = poll(&input, 1, 10) > 0 ? read(0, bytes, sizeof bytes) : 0;
        clock_gettime(CLOCK_MONOTONIC, &now);
        take(bytes, length, (uint32_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000));
    }
}
