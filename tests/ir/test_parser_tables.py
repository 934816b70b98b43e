import subprocess
import sys

PARSE = 'import irc; print(irc.parse("func.func @f() { return }"))'
WITHOUT_ANALYSIS = "import lark; lark.Lark.__init__ = None; "


def test_a_second_process_reads_the_tables_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IRC_CACHE_DIR", str(tmp_path))
    first, second = (
        subprocess.check_output([sys.executable, "-c", code])
        for code in (PARSE, WITHOUT_ANALYSIS + PARSE)
    )
    assert first == second
