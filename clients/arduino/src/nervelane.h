/* Receives a Nervelane pipeline's `serial` output, and keeps the rules for a controller.
 *
 * C99 or C++, for any processor with 32-bit IEEE floats. It allocates nothing and reads no clock: pass the
 * milliseconds of any clock that wraps at 2^32, such as millis(). Call it from one thread, and not from an
 * interrupt. docs/controllers.md describes the frame.
 *
 *     static nervelane_receiver receiver;                 (all zeros is a receiver that has heard nothing)
 *     for each byte that comes:   nervelane_feed(&receiver, byte, now_ms, NULL);
 *     in every turn of the loop:  command = nervelane_command_at(&receiver, now_ms);
 */
#ifndef NERVELANE_H
#define NERVELANE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define NERVELANE_VERSION 1
#define NERVELANE_MOST_BYTES 160
#define NERVELANE_HEAD_BYTES 12
/* Frames that waited in a buffer come faster than they were sent. This long without such a hurry shows that none do. */
#define NERVELANE_SETTLE_MS 100
/* After a longer silence the two clocks may have drifted, so they are compared anew. */
#define NERVELANE_SILENCE_MS 1000

/* Its texts are never NULL. They last until the next call of nervelane_feed. */
typedef struct {
    bool active;        /* Unless it is, stop, and hold every position. */
    const char *state;  /* The service's; or "no_link"; or "late" for an event that came too late. */
    const char *label;  /* Empty unless it is active. */
    const char *reason; /* Why it isn't active, or empty. */
    const char *mode;   /* Of the wearer's switch, or empty. */
    const char *event;  /* The marker, brief gesture or selection that it is about, or empty. */
    uint8_t controls;   /* How many there are. None unless it is active. */
    const uint8_t *values;
} nervelane_command;

typedef struct {
    uint32_t lost_events;    /* That never came, since the start. */
    uint32_t damaged_frames; /* Since the start. If it grows, check the baud rate and the cable. */

    /* The rest is the receiver's own. */
    uint8_t incoming[NERVELANE_MOST_BYTES], frame[NERVELANE_MOST_BYTES];
    uint8_t length, to_next_zero, session;
    bool is_inside, is_too_long, has_heard, is_settled, stands;
    uint16_t events, left_ms;
    uint32_t heard_at, settling_since, least_lag, crept_at;
} nervelane_receiver;

/* Whether the command is active, and has this label. */
static inline bool nervelane_is(const nervelane_command *command, const char *label) {
    return command->active && strcmp(command->label, label) == 0;
}

static inline uint32_t nervelane_little_endian_(const uint8_t *bytes, uint8_t count) {
    uint32_t value = 0;
    while (count--) value = value << 8 | bytes[count];
    return value;
}

/* A control that is a position, counted in the model's order from 0. NaN means: hold it. */
static inline float nervelane_position(const nervelane_command *command, uint8_t control) {
    if (control >= command->controls) return NAN;
    const uint32_t bits = nervelane_little_endian_(command->values + 4 * control, 4);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A control that is a velocity, such as a classifier's speed. It is 0 whenever there is none. */
static inline float nervelane_velocity(const nervelane_command *command, uint8_t control) {
    const float value = nervelane_position(command, control);
    return isnan(value) ? 0.0f : value;
}

/* The latest frame. With `instead`, it is no command, and has that state. */
static inline nervelane_command nervelane_read_(const nervelane_receiver *receiver, const char *instead) {
    nervelane_command command;
    const uint8_t controls = receiver->frame[11];
    command.values = receiver->frame + NERVELANE_HEAD_BYTES;
    command.state = (const char *)command.values + 4 * controls;
    command.label = command.state + strlen(command.state) + 1;
    command.reason = command.label + strlen(command.label) + 1;
    command.mode = command.reason + strlen(command.reason) + 1;
    command.event = command.mode + strlen(command.mode) + 1;
    if (instead) command.state = instead, command.reason = "";
    command.active = strcmp(command.state, "active") == 0;
    command.controls = command.active ? controls : 0;
    if (!command.active) command.label = "";
    return command;
}

/* What to do now. Call it in every turn of the loop, whether or not bytes have come: that is what stops the motors. */
static inline nervelane_command nervelane_command_at(nervelane_receiver *receiver, uint32_t now_ms) {
    if (now_ms - receiver->heard_at >= receiver->left_ms) receiver->stands = false;
    nervelane_command command = nervelane_read_(receiver, receiver->stands ? NULL : "no_link");
    if (!receiver->stands) command.mode = command.event = "";
    return command;
}

/* CRC-16/CCITT-FALSE over the bytes and their checksum is 0, and there are five whole texts. */
static inline bool nervelane_is_sound_(const uint8_t *bytes, uint8_t length) {
    if (length < NERVELANE_HEAD_BYTES + 5 + 2 || bytes[0] != NERVELANE_VERSION) return false;
    uint16_t remainder = 0xFFFF;
    uint8_t texts = 0;
    for (uint8_t at = 0; at < length; at++) {
        remainder ^= (uint16_t)((uint16_t)bytes[at] << 8);
        for (uint8_t bit = 0; bit < 8; bit++)
            remainder = (uint16_t)((unsigned)remainder << 1 ^ (remainder & 0x8000u ? 0x1021u : 0u));
        if (at >= NERVELANE_HEAD_BYTES + 4 * bytes[11] && at < length - 2 && bytes[at] == 0) texts++;
    }
    return remainder == 0 && texts >= 5;
}

/* How long the frame stays a command. Its age is its lag behind the sender's clock, less the least lag seen. */
static inline uint16_t nervelane_left_ms_(nervelane_receiver *receiver, bool is_new, uint32_t now_ms) {
    const uint32_t lag = now_ms - nervelane_little_endian_(receiver->frame + 2, 4);
    const uint16_t valid_ms = (uint16_t)nervelane_little_endian_(receiver->frame + 6, 2);
    /* A ceramic resonator may run half a percent fast, so the least lag may grow by a 64th of the time. */
    const uint32_t creep = (now_ms - receiver->crept_at) / 64;
    receiver->least_lag += creep, receiver->crept_at += 64 * creep;
    int32_t age = (int32_t)(lag - receiver->least_lag);
    if (is_new || now_ms - receiver->heard_at > NERVELANE_SILENCE_MS) {
        receiver->is_settled = false, receiver->settling_since = receiver->crept_at = now_ms;
        receiver->least_lag = lag, age = 0;
    } else if (age < 0) {
        if (age < -(int32_t)(valid_ms / 8)) receiver->is_settled = false, receiver->settling_since = now_ms;
        receiver->least_lag = lag, age = 0;
    }
    if (now_ms - receiver->settling_since >= NERVELANE_SETTLE_MS) receiver->is_settled = true;
    return receiver->is_settled && age < (int32_t)valid_ms ? (uint16_t)(valid_ms - age) : 0;
}

/* Take a byte. Returns true if it completes an event, which is then put in `event`, unless that is NULL.
 * Each event is given once. Act on it only if it is active. */
static inline bool nervelane_feed(nervelane_receiver *receiver, uint8_t byte, uint32_t now_ms,
                                  nervelane_command *event) {
    if (byte != 0) { /* Each run of bytes follows its length, which stands in for the zero before it. */
        const bool is_length = receiver->to_next_zero == 0;
        if (receiver->is_inside) {
            if (receiver->length == NERVELANE_MOST_BYTES) receiver->is_too_long = true;
            else receiver->incoming[receiver->length++] = is_length ? 0 : byte;
        }
        receiver->to_next_zero = (uint8_t)((is_length ? byte : receiver->to_next_zero) - 1);
        receiver->is_inside = true;
        return false;
    }
    if (!receiver->is_inside) return false;
    const uint8_t length = receiver->length;
    const bool is_whole = !receiver->is_too_long && receiver->to_next_zero == 0;
    receiver->length = receiver->to_next_zero = 0;
    receiver->is_inside = receiver->is_too_long = false;
    if (!is_whole || !nervelane_is_sound_(receiver->incoming, length)) {
        receiver->damaged_frames++;
        return false;
    }

    memcpy(receiver->frame, receiver->incoming, length);
    const bool is_new = !receiver->has_heard || receiver->frame[1] != receiver->session;
    const bool is_event = receiver->frame[10] & 1;
    const uint16_t events = (uint16_t)nervelane_little_endian_(receiver->frame + 8, 2);
    const uint16_t lost = (uint16_t)(events - is_event - receiver->events);
    if (!is_new && lost < 0x8000u) receiver->lost_events += lost;
    receiver->left_ms = nervelane_left_ms_(receiver, is_new, now_ms);
    receiver->events = events, receiver->session = receiver->frame[1], receiver->heard_at = now_ms;
    receiver->has_heard = true, receiver->stands = receiver->left_ms > 0;
    if (is_event && event) *event = nervelane_read_(receiver, receiver->stands ? NULL : "late");
    return is_event;
}

#endif
