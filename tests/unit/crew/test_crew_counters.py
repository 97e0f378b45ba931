import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalewatch.engines.crew.counters import judge
from scalewatch.host.sockets import Traffic

TLS = "tls+tcp"


# Sizes are those of mirai 2.6.1, with a certificate of 1341 bytes where it is automatic.
@pytest.mark.parametrize(
    ("traffic", "scheme", "certificate_bytes", "state"),
    [
        (Traffic(91, 8, 1192, 1212, 1192), "tcp", 0, "idle"),
        (Traffic(982, 8, 1172, 1188, 1172), "tcp", 0, "busy"),
        (Traffic(1006, 601, 2132, 2128, 2128), "tcp", 0, "idle"),
        (Traffic(1930, 601, 1128, 3336, 1128), "tcp", 0, "busy"),
        (Traffic(1942, 742, 1120, 1120, 1120), "tcp", 0, "unsure"),
        (Traffic(1942, 742, 1120, 1120, 1080), "tcp", 0, "busy"),
        (Traffic(8, 0, 1148, 1152, 1148), "tcp", 0, "stranger"),
        (Traffic(0, 517, 9000, 8000, 8000, 517), TLS, 1341, "stranger"),
        (Traffic(2434, 599, 1176, 1176, 1176), TLS, 1341, "idle"),
        (Traffic(3409, 599, 1020, 1032, 1020), TLS, 1341, "busy"),
        (Traffic(495671, 18939, 18860, 6320, 6320), TLS, 1341, "idle"),
        pytest.param(Traffic(2033, 599, 900, 904, 900), TLS, 0, "unsure", id="small certificate"),
        pytest.param(Traffic(982, 25, 904, 900, 900), "tcp", 0, "busy", id="id after first task"),
        pytest.param(Traffic(982, 10**7, 9000, 4, 4), "tcp", 0, "busy", id="result arriving"),
        pytest.param(Traffic(982, 10**7, 9000, 5000, 9, 99), "tcp", 0, "busy", id="result unread"),
        (Traffic(130, 200, 5000, 5004, 5000), "ws", 0, "unsure"),
        (None, "tcp", 0, "unsure"),
    ],
)
def test_states(traffic, scheme, certificate_bytes, state):
    assert judge(traffic, scheme, certificate_bytes).state == state


def test_idleness_is_counted_from_the_result():
    assert judge(Traffic(495671, 18939, 18860, 6320, 6320), TLS).idle_seconds == 6.32


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from([("tcp", 0, 91, 8), (TLS, 1341, 2434, 599), (TLS, 0, 1026, 599)]),
    st.lists(st.tuples(st.integers(900, 10**6), st.integers(0, 9)), min_size=1, max_size=6),
    st.integers(0, 10**6),
    st.sampled_from([1, 4, 10]),
)
def test_a_worker_that_owes_a_result_is_never_idle(start, messages, waited_ms, tick_ms):
    scheme, certificate_bytes, *totals = start
    clock_ms, spoke_at = 0, [0, 0]
    for turn, (size, gap_ms) in enumerate(messages):
        clock_ms += gap_ms
        totals[turn % 2] += size
        spoke_at[turn % 2] = clock_ms
    sent, received = (
        ((clock_ms + waited_ms) // tick_ms - at // tick_ms) * tick_ms for at in spoke_at
    )
    traffic = Traffic(*totals, sent, received, min(sent, received))
    state = judge(traffic, scheme, certificate_bytes).state
    if len(messages) % 2:
        assert state in ("busy", "unsure")
    elif waited_ms > 1000 and messages[-1][1] >= tick_ms:
        assert state == "idle"
