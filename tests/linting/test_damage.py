"""Damaged and outsized input: only PaneloreError escapes, and the work stays bounded."""

import random
import re
import resource
import subprocess
from contextlib import suppress

import psutil
import pytest
from support import PANELORE

import panelore
from panelore.core import limits

SEEDS = {
    "a.sh": """\
mux() { local verb=$1; shift; tmux -L x "$verb" "$@"; }
args=(-p ${P:+-t "$P"}); [[ -n $P && ! ( $Q == %* ) ]] || exit 1
case $1 in "") return;; *) mux display "${args[@]}" '#D' | tr -d % ;; esac
if test "x$P" = x; then :; elif [ -z "$P" ]; then eval "tmux kill-pane -t $P"; else a+=b; fi
for p in $(cat f); do while read -r q; do tmux send -t "${q:-$p}" x \\; killp; done; done
bash <<E
tmux bind x run "$D/a.sh"
E
""",
    "a.py": """\
run(["tmux", "renamew", f"{a!r:>{b}}", "x".format(), (c if d else e), *f, g.h[0], "-".join()])
run(["tmux", "kill-pane"])
def t(*a, k=1): return run(["tmux", *a] + b, shell=f"{x} %s {{}}" % y)
p = os.environ.get("TMUX_PANE", "") or "{} {a}".format(1, a=2)
if not p: a[1:1] = " ".join(shlex.split("tmux display -p '#D'")); a.append(p)
try: t("kill-pane", "-t", p)
except E: (lambda q: t(*q))(os.environ["X"])
""",
    "a.ts": """\
const { TMUX_PANE: p = "", ...rest } = process.env;
const t = (...a: string[]) => new Deno.Command("tmux", { args: a, p });
class A { f = () => t("display", "-p", ...(p ? ["-t", p] : []), `#D ${p}\\n`); g() { this.f() } }
for (const x of y) { try { a.push(p!); $`tmux kill-pane -t ${p}` } catch { assert(p) } }
""",
    "SKILL.md": """\
# Wrong
- Run `tmux display -p '#D'`, not tmux display -p "#P". <!-- a -->

| a | `tmux kill-pane -t <p>` |
## Right
```sh
# note
$ tmux display -p '#D'
```
```json
{"command": "tmux killp -t $TMUX_PANE"}
```
""",
    "a.json": '{"hooks": [{"command": "tmux display -p \'#D\' \\ud800\\n"}, /* c */ null,]}',
}
NOISE = [*"\"'`(){}[]$\\\n\r#;|&<>=!*,.:- \0\ue000é", "\udcff", "${", "$(", "```", "-t", "if "]


@pytest.mark.parametrize("rounds", [12, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SEEDS)
def test_fuzz(tmp_path, name, rounds):
    chance, file, seen = random.Random(name), tmp_path / name, 0
    for turn in range(rounds):
        pieces = re.findall(r"\w+|.", SEEDS[name], re.DOTALL)
        for _ in range(chance.randint(1, 4) if turn else 0):
            at = chance.randrange(len(pieces))
            extra = chance.choice([[], [chance.choice(NOISE)], [chance.choice(pieces)]])
            pieces[at : at + chance.randint(0, 3)] = extra
        file.write_bytes(data := "".join(pieces).encode("utf-8", "surrogateescape"))
        with suppress(panelore.PaneloreError):
            findings = panelore.lint(file).findings
            assert all(1 <= finding.line <= len(data.splitlines()) for finding in findings)
            seen += len(findings)
    assert seen


BARE = "tmux display -p '#D'"
OUTSIZED = {
    "nested.sh": "echo " + "$(" * 5000 + BARE + ")" * 5000,
    "nested.py": "[" * 5000 + "'kill-pane'" + "]" * 5000,
    "chained.py": "a = 'kill-pane'" + " + a" * 50_000,
    "indented.py": "".join(" " * n + "if a:\n" for n in range(1200)) + " " * 1200 + "'kill-pane'",
    "nested.ts": "f(" * 5000 + "'kill-pane'" + ")" * 5000,
    "unclosed.ts": "/* " * 200_000 + "'kill-pane'",
    "nested.json": "[" * 5000 + '"kill-pane"' + "]" * 5000,
    "assigning.sh": "a=$(b)\n" * 8000 + BARE,
    "doubling.sh": "a=(x); b=y\n" + 'a+=("${a[@]}"); b=$b$b; a+=("$b")\n' * 200 + BARE,
    "branching.sh": "".join(f"x && a+=({n})\n" for n in range(300)) + BARE,
    "calling.sh": "".join(f"f{n}() {{ {f'f{n + 1} send; ' * 20}}}\n" for n in range(30)) + BARE,
    "evaluating.sh": f"a='{'eval $a; ' * 30}'; eval \"$a\"; {BARE}",
    "piped.sh": "a|" * 200_000 + f"a\n{BARE}",
    "piped.md": "Your pane:\n```sh\n" + "a|" * 200_000 + f"a\n{BARE}\n```",
    "SKILL.md": "` " * 20_000 + "> " * 5000 + "<!--" * 5000 + f"\n\nRun {BARE}",
}


QUICK = ("nested.sh", "indented.py")


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in OUTSIZED]
)
def test_outsized_input_is_linted_or_refused_under_a_cap(world, name):
    def cap():
        if psutil.LINUX:  # macOS refuses a cap below what the process has already mapped
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    argv = [*PANELORE, "lint", world.write(name, OUTSIZED[name])]
    done = subprocess.run(argv, env=world.env, capture_output=True, text=True, preexec_fn=cap)
    linted = done.returncode < 2 and "1 file read" in done.stdout
    refused = done.returncode == 2 and name in done.stderr and done.stderr.count("\n") == 1
    assert linted or refused, done.stderr[-500:]


def test_a_file_past_a_limit_is_refused_with_the_number(tmp_path, monkeypatch):
    (tmp_path / "a.md").write_text(f"`{BARE}`\n\n" * 2001)
    with pytest.raises(panelore.InputError, match="more tmux calls than the limit of 2,000"):
        panelore.lint(tmp_path / "a.md")
    monkeypatch.setattr(limits, "LINT_STEPS", 100)
    (tmp_path / "a.py").write_text(f'run("{BARE}")\n' * 100)
    with pytest.raises(panelore.InputError, match="limit of 100 steps"):
        panelore.lint(tmp_path / "a.py")


def test_a_bundle_that_never_names_tmux_is_not_parsed(tmp_path):
    (tmp_path / "a.js").write_text('a.send("display"); ' * 1000 + "f(" * 5000 + ")" * 5000)
    assert panelore.lint(tmp_path).summary() == "1 file read: no problems."


def test_only_the_lines_that_matter_are_looked_at_in_a_bundle(tmp_path):
    others = "".join(f"function f{n}(a) {{ {'g(a, a); ' * 40} }}\n" for n in range(1000))
    stop = 'function stop(p) { run(["tmux", "kill-pane"]) }\n'
    (tmp_path / "a.js").write_text(f"{others}{stop}function main() {{ stop(process.env.P) }}")
    assert [each.line for each in panelore.lint(tmp_path).findings] == [1001]
