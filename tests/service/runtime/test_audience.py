"""A mailbox writes at once when it can, and never hands a stalled subscriber a backlog."""

from nervelane.service.runtime.audience import Mailbox


class Connection:
    """It takes `room` more frames."""

    def __init__(self, room):
        self.room, self.taken, self.drops = room, [], []
        self.mailbox = Mailbox(self.write, self.drops.append)

    def write(self, frame):
        if self.room == 0:
            return False
        self.room -= 1
        self.taken.append(frame)
        return True

    def put(self, *frames):
        for frame in frames:
            self.mailbox.put(frame)


def test_a_burst_waits_whole_and_in_order_for_a_connection_that_soon_has_room():
    connection = Connection(room=2)
    connection.put(1, 2, 3, 4)
    assert connection.taken == [1, 2]
    connection.room = 9
    connection.put(5)
    assert connection.mailbox.flush()
    assert (connection.taken, connection.drops) == ([1, 2, 3, 4, 5], [])


def test_a_connection_that_stays_full_gets_only_the_newest():
    connection = Connection(room=1)
    connection.put(1, 2, 3)
    assert not connection.mailbox.flush()
    connection.put(4, 5)
    connection.room = 9
    assert connection.mailbox.flush()
    assert (connection.taken, connection.drops) == ([1, 5], [2, 1])


def test_a_command_that_waits_is_never_sent_after_a_disarm():
    connection = Connection(room=0)
    connection.put("fist")
    connection.room = 9
    connection.mailbox.put("disarmed", overtake=True)
    assert connection.taken == ["disarmed"]
    assert connection.mailbox.flush() and connection.taken == ["disarmed"]


def test_a_stalled_subscriber_still_gets_its_events_up_to_a_limit():
    connection = Connection(room=0)
    for number in range(300):
        connection.mailbox.put(number, is_event=True)
        connection.put("heartbeat")
        connection.mailbox.flush()
    connection.room = 999
    assert connection.mailbox.flush()
    assert connection.taken == [*range(45, 300), "heartbeat"]
    assert sum(connection.drops) == 600 - 256
