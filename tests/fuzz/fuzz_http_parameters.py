def seeds():
    yield "seconds=10"
    yield "localhost:7070"
    yield "since=1h30m&until=now&label=service_name=redis&label=profile_type=wall&group_by=host"
    yield "since=2026-02-28T03:10:00.5+01:00&until=2026-03-01T00:00:00Z&label=&group_by="
