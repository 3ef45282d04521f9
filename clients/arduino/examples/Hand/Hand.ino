// Drives a grip and a wrist, each by an H-bridge with a pin for its direction and one for its speed.
// Give the pipeline the output {"kind": "serial", "port": "/dev/ttyACM0"}.

#include <nervelane.h>

const uint8_t GRIP_DIRECTION = 4, GRIP_SPEED = 5, WRIST_DIRECTION = 7, WRIST_SPEED = 6;

nervelane_receiver receiver;

void drive(uint8_t direction_pin, uint8_t speed_pin, float velocity) {
  digitalWrite(direction_pin, velocity > 0);
  analogWrite(speed_pin, (int)(255 * fmin(fabs(velocity), 1)));
}

void setup() {
  const uint8_t pins[] = {GRIP_DIRECTION, GRIP_SPEED, WRIST_DIRECTION, WRIST_SPEED};
  for (uint8_t pin : pins) pinMode(pin, OUTPUT);
  Serial.begin(115200);
}

// Never wait in here: a motor runs until the loop comes round to stop it.
void loop() {
  for (int waiting = Serial.available(); waiting > 0; waiting--)
    nervelane_feed(&receiver, Serial.read(), millis(), NULL);

  const nervelane_command command = nervelane_command_at(&receiver, millis());
  // The EMG presets send one control, the speed. A model without it moves at full speed.
  const float speed = command.controls ? nervelane_velocity(&command, 0) : 1;
  drive(GRIP_DIRECTION, GRIP_SPEED, speed * (nervelane_is(&command, "fist") - nervelane_is(&command, "open")));
  drive(WRIST_DIRECTION, WRIST_SPEED,
        speed * (nervelane_is(&command, "flexion") - nervelane_is(&command, "extension")));
}
