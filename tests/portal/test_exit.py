from jobsite.celery import ThreadsUntilExit, app


def test_a_message_that_comes_after_the_threads_have_stopped_is_dropped_quietly():
    pool, ran = ThreadsUntilExit(1, app=app), []
    pool.on_apply(ran.append, ("in time",), {}, lambda _: None).wait()
    pool.executor.shutdown()
    pool.on_apply(ran.append, ("too late",), {}, lambda _: None)
    assert ran == ["in time"]
