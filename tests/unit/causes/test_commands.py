import gzip
import json

import pytest
from markdown_it import MarkdownIt

from scalewatch.cli import explain
from scalewatch.cli.report import report
from scalewatch.model.errors import UsageError
from scalewatch.settings import Settings
from tests.builders import Replay, job
from tests.unit.causes.samples import BY_NAME, facts


@pytest.fixture
def explained(tmp_path, capsys):
    def run(content, piped=False):
        path = tmp_path / "worker.log"
        path.write_bytes(content)
        with path.open() as file, pytest.MonkeyPatch.context() as patch:
            patch.setattr("sys.stdin", file)
            code = explain.run(Settings(), "-" if piped else str(path), as_json=True)
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_long_log_is_explained_in_any_encoding(explained, encoding, piped):
    text = "loading\r\n" * 40_001 + BY_NAME["o16.log"]
    code, answer = explained(text.encode(encoding), piped)
    assert (code, answer["schema"], answer["cause"]) == (1, 1, "missing-module")
    assert "there is no package called" in answer["evidence"][0]
    assert "R_LIBS" in answer["advice"]


def test_a_healthy_log_is_none_and_an_unclear_one_shows_its_last_lines(explained):
    assert explained(BY_NAME["o09.log"].encode())[1]["cause"] == "none"
    assert explained(b"")[1]["cause"] is None
    code, answer = explained(b"one\ntwo\n")
    assert (code, answer["cause"], answer["evidence"]) == (0, None, ["one", "two"])


def test_a_missing_or_compressed_log_is_refused_with_the_fix(explained, tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        explain.run(Settings(), str(tmp_path / "absent.log"), as_json=False)
    with pytest.raises(UsageError, match="zcat"):
        explained(gzip.compress(b"text"))


def test_a_report_keeps_other_peoples_text_as_text_and_drops_secrets():
    replay = Replay()
    markup = "![x](http://example.org/x) <script> ```"
    replay.logs["1.log"] = facts(f"````\n{markup}\nexport API_TOKEN=hunter22\n")
    replay.queue([job(1, "ended", failed=True, hosts=("<b>n1",))]).scheduler()

    text = "\n".join(report(replay.assess()))

    assert markup in text
    assert "hunter22" not in text
    assert "1 start failed" in text
    page = MarkdownIt().render(text)
    assert not any(tag in page for tag in ("<img", "<script", "<b>"))
