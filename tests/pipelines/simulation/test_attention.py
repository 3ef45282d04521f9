from nervelane.pipelines.simulation.attention import Attention


def attended(user, time=0.0):
    user.hear(time, "trial")
    return [symbol for symbol in ("H", "I", "X", "delete") if user.hear(time, f"flash {symbol} Q")]


def test_it_writes_its_word_deletes_a_mistake_looks_away_and_begins_again_after_a_pause():
    user, seen = Attention("HI"), []
    for selected in ("H", "X", "delete", "I"):
        seen += attended(user)
        user.hear(0, f"end {selected}")
    assert (seen, attended(user)) == (["H", "I", "delete", "I"], [])
    user.hear(100, "end")
    assert attended(user, 110) == ["H"]


def test_it_does_what_a_trial_asks_and_rests_between_trials():
    user = Attention()
    user.hear(1, "trial 7 Hz")
    assert user.doing(9) == "7 Hz"
    user.hear(9, "end")
    assert (user.doing(10), user.doing(20)) == ("rest", "")
