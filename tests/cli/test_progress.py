from fcgym.cli import progress


def test_a_log_gets_a_line_only_when_there_is_news(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", -1)
    with progress.showing_progress("runs", 2) as report:
        for done in (0, 0, 1, 1, 2, 2):
            report(done)
    assert capsys.readouterr().err.splitlines() == ["0 of 2 runs", "1 of 2 runs", "2 of 2 runs"]
