"""Real installs trace to what really runs. asdf, Volta and Nix are stand-ins of their layouts."""

import json
import os
import shutil
import sys
import zipfile

import pytest
from support import SECRET, codes, every_form

from panelore import trace
from panelore.core.text import command

SAYS_ITS_NAME = '#!/bin/sh\necho "$0"\n'


def install(world, *paths):
    return [world.write(path, SAYS_ITS_NAME, executable=True) for path in paths][-1]


def agree(world, name, cwd="", args=(), **env):
    """Trace a command, run it, and check that the two tell the same story."""
    result = trace(name, env=world.env.changed(**env), cwd=world.home / cwd, args=args)
    ran = world.run(command(name, *args), cwd=cwd, **env)
    really = os.path.realpath(ran.stdout.strip()) if ran.status == 0 else None
    assert (result.status, result.target) == ("ok" if really else "broken", really), ran.stderr
    return result


def with_shims(world, manager, shims):
    """A PATH with a manager's shims, a system copy of `tool`, and the manager itself."""
    (world.root / "bin" / manager).symlink_to(os.path.realpath(shutil.which(manager)))
    install(world, ".local/bin/tool")
    return f"{world.home / shims}:{world.env['PATH']}"


@pytest.fixture
def pyenv(world):
    for version in ("3.11.2", "3.12.4", "3.12.10"):
        install(world, f".pyenv/versions/{version}/bin/python")
    install(world, ".pyenv/versions/3.11.2/bin/tool", ".pyenv/versions/3.11.2/bin/old")
    path = with_shims(world, "pyenv", ".pyenv/shims")
    assert world.run("pyenv rehash").status == 0
    world.write(".pyenv/version", "3.12.4\n")
    return path


@pytest.mark.needs("pyenv")
@pytest.mark.parametrize(
    ("name", "local", "env", "ends"),
    [
        ("python", None, {}, "3.12.4/bin/python"),
        ("python", "3.11.2", {}, "3.11.2/bin/python"),
        ("python", "# pinned\r\n\r\n  3.12 \r\n", {}, "3.12.10/bin/python"),
        ("python", "3.11.2\n", {"PYENV_VERSION": "3.12.10"}, "3.12.10/bin/python"),
        ("old", "3.12.4\n3.11.2\n", {}, "3.11.2/bin/old"),
        ("tool", "system\n", {}, ".local/bin/tool"),
        ("tool", None, {}, ".local/bin/tool"),
        ("tool", "3.9.1\n", {}, ".local/bin/tool"),
        ("old", None, {}, None),
        ("old", "3.9.1\n", {}, None),
    ],
)
def test_pyenv(world, pyenv, name, local, env, ends):
    world.write("app/src/keep", "")
    if local:
        world.write("app/.python-version", local)
    result = agree(world, name, "app/src", PATH=pyenv, **env)
    if ends:
        assert result.target.endswith(ends)
    else:
        assert codes(result, "error") == ["hops.missing-version"]
        assert result.file.endswith("version") and result.line == 1


@pytest.mark.needs("pyenv")
def test_pyenv_is_unknown_with_a_strange_hook_or_a_byte_order_mark(world, pyenv):
    for path, text in [(".python-version", "\ufeff3.11.2"), (".pyenv/pyenv.d/which/x.bash", ":")]:
        file = world.write(path, text)
        result = trace("python", world, path=pyenv, cwd=world.home)
        assert (result.status, result.file) == ("unknown", str(file))


@pytest.mark.needs("rbenv")
def test_rbenv_follows_files_variables_and_arguments(world):
    install(world, ".rbenv/versions/3.1.0/bin/ruby", ".rbenv/versions/3.3.0/bin/ruby")
    install(world, ".rbenv/versions/3.1.0/bin/tool")
    path = with_shims(world, "rbenv", ".rbenv/shims")
    assert world.run("rbenv rehash").status == 0
    world.write(".rbenv/version", "3.3.0\n")
    world.write("old/.ruby-version", "ruby-3.1.0\r\n")
    world.write("old/job.rb", "")
    assert "3.3.0" in agree(world, "ruby", PATH=path).target
    assert "3.1.0" in agree(world, "ruby", "old", PATH=path).target
    assert "3.1.0" in agree(world, "ruby", args=["old/job.rb"], PATH=path).target
    assert ".local" in agree(world, "tool", PATH=path, RBENV_VERSION="system").target
    assert agree(world, "tool", PATH=path).status == "broken"
    assert agree(world, "ruby", PATH=path, RBENV_VERSION="2.0.0").status == "broken"
    world.write(".ruby-version", "\ufeff3.1.0\n")
    assert "byte-order mark" in trace("ruby", world, path=path, cwd=world.home).findings[0].message


@pytest.mark.needs("mise")
def test_mise_chooses_a_version_or_quietly_steps_aside(world):
    installs = ".local/share/mise/installs/node"
    for version in ("20.1.0", "22.3.0", "22.10.0"):
        install(world, f"{installs}/{version}/bin/node")
    env = {"PATH": with_shims(world, "mise", ".local/share/mise/shims"), "MISE_OFFLINE": "1"}
    system = install(world, ".local/bin/node")
    assert world.run("mise reshim", **env).status == 0
    assert agree(world, "node", **env).target == str(system)
    world.write(".config/mise/config.toml", '[tools]\nnode = "22"\n')
    assert "22.10.0" in agree(world, "node", **env).target
    world.write("old/.tool-versions", "nodejs 20.1.0 # for now\n")
    assert "20.1.0" in agree(world, "node", "old", **env).target
    assert "22.3.0" in agree(world, "node", "old", MISE_NODE_VERSION="22.3.0", **env).target
    project = world.write("old/mise.toml", '# ours\n[tools]\nnode = { version = "22.3" }\n')
    here = {"env": world.env.changed(**env), "cwd": project.parent}
    assert trace("node", **here).status == "unknown"
    assert world.run("mise trust", cwd="old", **env).status == 0
    chosen = agree(world, "node", "old", **env)
    assert "22.3.0" in chosen.target
    assert [(hop.file, hop.line) for hop in chosen.hops if hop.via == "mise"] == [(str(project), 3)]
    world.write("old/mise.toml", '[tools]\nnode = "18"\n')
    assert trace("node", **here).status == "unknown"  # mise would fetch it
    extra = world.write(".config/mise/conf.d/node.toml", '[tools]\nnode = "20"\n')
    assert trace("node", env=here["env"], cwd=world.home).file == str(extra)


@pytest.mark.needs("npm", "node")
def test_an_npm_bin_is_its_script_and_needs_node(world):
    package = {"name": "greet", "version": "1.0.0", "bin": {"greet": "cli.js"}}
    world.write("greet/package.json", json.dumps(package))
    world.write("greet/cli.js", "#!/usr/bin/env node\nconsole.log(__filename)\n")
    node = world.home / ".nvm/versions/node/v22.3.0/bin/node"
    node.parent.mkdir(parents=True)
    node.symlink_to(shutil.which("node"))
    path = f"{world.env['PATH']}:{node.parent}"
    line = command(shutil.which("npm"), "install", "-g", "--offline", "--no-audit", "./greet")
    done = world.run(line, PATH=path, npm_config_prefix=f"{world.home}/.local")
    assert done.status == 0, done.stderr
    assert agree(world, "greet", PATH=path).target.endswith("cli.js")
    without = f"{world.home}/.local/bin"
    broken = agree(world, "greet", PATH=without)
    assert broken.missing == "node" and str(node) in broken.findings[0].fix
    world.run(broken.findings[0].fix)
    assert agree(world, "greet", PATH=without).status == "ok"


@pytest.mark.parametrize("folder", ["venv", "my venv"])
def test_a_pip_script_is_its_own_target_until_its_python_goes(world, folder):
    wheel, info = world.home / "greet-1-py3-none-any.whl", "greet-1.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greet.py", "import sys\ndef main():\n    print(sys.argv[0])\n")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/entry_points.txt", "[console_scripts]\ngreet = greet:main\n")
        archive.writestr(f"{info}/RECORD", "")
    python = world.home / folder / "bin/python"
    assert world.run(command(sys.executable, "-m", "venv", "--without-pip", folder)).status == 0
    pip = (sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel)
    done = world.run(command(*pip))
    assert done.status == 0, done.stderr
    path = f"{python.parent}:/usr/bin:/bin"
    assert agree(world, "greet", PATH=path).target == str(python.with_name("greet"))
    python.unlink()
    assert agree(world, "greet", PATH=path).missing == str(python)


@pytest.mark.needs("update-alternatives")
def test_debian_alternatives_show_each_link(world):
    real, link = install(world, "opt/vim"), world.home / ".local/bin/editor"
    folders = "--altdir ~/alternatives --admindir ~/admin --log ~/log"
    line = f"update-alternatives {folders} --install {link} editor {real} 10"
    assert world.run(f"mkdir ~/alternatives ~/admin && {line}").status == 0
    hops = [hop.path for hop in agree(world, "editor").hops if not hop.interpreter]
    assert hops == [str(link), f"{world.home}/alternatives/editor", str(real)]
    assert trace("awk", world).target == os.path.realpath(shutil.which("awk", path="/usr/bin"))


def test_homebrew_scripts_set_variables_before_they_exec(world):
    java, cellar = install(world, "jdk/bin/java"), world.home / "Cellar/tool/1.0"
    line = f'JAVA_HOME="${{JAVA_HOME:-{world.home}/jdk}}" exec "{cellar}/libexec/tool"  "$@"'
    world.write(cellar / "bin/tool", f"#!/bin/bash\n{line}\n", executable=True)
    inner = '#!/bin/sh\nexec "$JAVA_HOME/bin/java" -jar tool.jar "$@"\n'
    world.write(cellar / "libexec/tool", inner, executable=True)
    (world.home / ".local/bin/tool").symlink_to("../../Cellar/tool/1.0/bin/tool")
    assert agree(world, "tool").target == str(java)
    broken = agree(world, "tool", JAVA_HOME=f"/{SECRET}")
    assert broken.missing == "$JAVA_HOME/bin/java" and SECRET not in every_form(broken)


def test_nix_compiled_wrappers_are_read_from_their_embedded_text(world):
    real = install(world, "store/git/bin/git")
    wrapped = world.write("store/.gh-wrapped", '#!/bin/sh\nexec git "$@"\n', executable=True)
    text = (
        f"\x7fELF\0\n# generated with:\nmakeCWrapper '{wrapped}' \\\n    --inherit-argv0 \\\n"
        f"    --prefix 'PATH' ':' '{real.parent}' \\\n    --set 'TOKEN' '{SECRET}'\n\n# more\0"
    )
    world.write(".local/bin/gh", text, executable=True)
    result = trace("gh", world)
    assert result.target == str(real) and SECRET not in every_form(result)


def test_a_nix_wrapper_may_unset_change_directory_and_keep_its_name(world):
    real = install(world, "store/work/real")
    inner = world.write("store/inner", '#!/bin/sh\nexec "${BIN-./real}"\n', executable=True)
    recipe = f"'{inner}' --unset 'BIN' --chdir '{real.parent}'"
    world.write(".local/bin/gh", f"\x7fELF\nmakeCWrapper {recipe}\n\n", executable=True)
    assert trace("gh", env=world.env.changed(BIN="other")).target == str(real)
    many = world.write("store/coreutils", "\x7fELF", executable=True)
    recipe = f"'{many}' --inherit-argv0"
    world.write(".local/bin/nohup", f"\x7fELF\nmakeCWrapper {recipe}\n\n", executable=True)
    assert trace("nohup", world, args=[real]).target == str(real)


def test_asdf_needs_asdf_on_path_and_then_reads_tool_versions(world):
    shim = "#!/usr/bin/env bash\n# asdf-plugin: nodejs 20.1.0\n# asdf-plugin: nodejs 22.3.0\n"
    world.write(".asdf/shims/node", f'{shim}exec asdf exec "node" "$@"\n', executable=True)
    for version in ("20.1.0", "22.3.0"):
        install(world, f".asdf/installs/nodejs/{version}/bin/node")
    system = install(world, ".asdf/bin/asdf", ".local/bin/node")
    path = f"{world.home}/.asdf/shims:{world.env['PATH']}"

    def node(cwd="", **env):
        return trace("node", env=world.env.changed(PATH=path, **env), cwd=world.home / cwd)

    trapped = agree(world, "node", PATH=path)
    assert trapped.missing == "asdf"
    world.run(trapped.findings[0].fix)
    assert codes(node(), "error") == ["hops.missing-version"]
    world.write(".tool-versions", "ruby 3.3.0\nnodejs 19.0.0 22.3.0\n")
    world.write("old/.tool-versions", "nodejs 20.1.0\r\n")
    assert "22.3.0" in node().target and "20.1.0" in node("old").target
    assert node(ASDF_NODEJS_VERSION="system").target == str(system)
    install(world, ".asdf/installs/nodejs/23.0.0/bin/node")
    assert "reshim" in node(ASDF_NODEJS_VERSION="23.0.0").findings[0].message
    world.write("old/.tool-versions", "\ufeffnodejs 20.1.0\n")
    assert "byte-order mark" in node("old").findings[0].message
    assert SECRET not in every_form(node(ASDF_NODEJS_VERSION=SECRET))


def test_volta_reads_pins_and_honours_its_recursion_guard(world):
    for version in ("20.1.0", "22.3.0"):
        install(world, f".volta/tools/image/node/{version}/bin/node")
    script = world.write(
        ".volta/tools/image/packages/greet/bin/greet", "#!/usr/bin/env node\n", executable=True
    )
    record = {"package": "greet", "platform": {"node": "20.1.0", "npm": None}}
    world.write(".volta/tools/user/bins/greet.json", json.dumps(record))
    world.write(".volta/tools/user/platform.json", '{"node": {"runtime": "22.3.0", "npm": null}}')
    world.write("old/package.json", '\ufeff{"volta": {"node": "20.1.0"}}')
    shims = install(world, ".volta/bin/volta-shim").parent
    for name in ("node", "greet"):
        (shims / name).symlink_to("volta-shim")

    def volta(name, cwd="", **env):
        return trace(name, env=world.env.changed(PATH=str(shims), **env), cwd=world.home / cwd)

    assert "22.3.0" in volta("node").target and "20.1.0" in volta("node", "old").target
    greet = volta("greet")
    assert greet.target == str(script) and any("20.1.0" in hop.path for hop in greet.hops)
    guarded = volta("node", _VOLTA_TOOL_RECURSION="1")
    assert guarded.missing == "node" and "_VOLTA_TOOL_RECURSION" in guarded.findings[0].message
    assert guarded.findings[0].fix == "unset _VOLTA_TOOL_RECURSION"
    other = install(world, "system/node")
    env = {"PATH": f"{shims}:{other.parent}", "_VOLTA_TOOL_RECURSION": "1"}
    skipped = trace("node", env=world.env.changed(**env), cwd=world.home)
    assert skipped.target == str(other) and codes(skipped, "warning") == ["hops.inherited-guard"]
    printed = world.run(f"{skipped.findings[0].fix}; /usr/bin/env -0", **env).stdout
    freed = dict(entry.split("=", 1) for entry in printed.split("\0")[:-1])
    assert "22.3.0" in trace("node", env=freed, cwd=world.home).target
    assert volta("greet", VOLTA_BYPASS="1").missing == "greet"
    yarn = install(world, ".volta/tools/image/yarn/1.22.0/bin/yarnpkg")
    (shims / "yarnpkg").symlink_to("volta-shim")
    world.write("old/package.json", '{"volta": {"node": "20.1.0", "yarn": "1.22.0"}}')
    assert volta("yarnpkg", "old").target == str(yarn)


@pytest.mark.needs("mise")
def test_an_untrusted_mise_toml_breaks_its_shims(world):
    install(world, ".local/share/mise/installs/node/22.3.0/bin/node")
    world.write(".config/mise/config.toml", '[tools]\nnode = "22"\n')
    env = {"PATH": with_shims(world, "mise", ".local/share/mise/shims"), "MISE_OFFLINE": "1"}
    assert world.run("mise reshim", **env).status == 0
    for name in ("my app/mise.toml", "ignored/.mise.toml", "code/web/.config/mise/config.toml"):
        world.write(name, '[env]\nSTAGE = "dev"\n')
    broken = agree(world, "node", "my app", **env)
    assert codes(broken, "error") == ["hops.untrusted-config"]
    assert broken.file == f"{world.home}/my app/mise.toml"
    assert agree(world, "node", "my app", CI="true", **env).status == "ok"
    assert world.run(broken.findings[0].fix, **env).status == 0
    assert agree(world, "node", "my app", **env).status == "ok"
    world.run("mise trust --ignore", cwd="ignored", **env)
    assert agree(world, "node", "ignored", **env).status == "ok"
    assert agree(world, "node", "code/web", **env).status == "broken"
    trusting = '[tools]\nnode = "22"\n[settings]\ntrusted_config_paths = ["~/code"]\n'
    world.write(".config/mise/config.toml", trusting)
    assert agree(world, "node", "code/web", **env).status == "ok"


RUNS = {
    "python3": ["a.py", "-u -X dev a.py", "gone.py", "gone", "app", "empty", "my hooks/a.py"],
    "node": ["a.js", "a", "--no-warnings gone.mjs", "app", "empty", "my hooks/a.js"],
    "bun": ["b.ts", "run b.js", "./b", "run gone.ts", "--cwd app b.ts", "my hooks/a.js"],
    "uv": [
        "run -q a.py",
        "run --no-project gone.py",
        "run --directory app a.py",
        "--directory app run __main__.py",
        "run python gone",
        "run ./my hooks/a.py",
    ],
}


@pytest.mark.parametrize(
    "runner",
    ["python3", *(pytest.param(name, marks=pytest.mark.needs(name)) for name in list(RUNS)[1:])],
)
def test_a_runners_script_is_a_hop(world, runner):
    for name in ("a.py", "app/__main__.py", "my hooks/a.py"):
        world.write(name, "print(__file__)")
    for name in ("a.js", "b.ts", "app/index.js", "my hooks/a.js"):
        world.write(name, "console.log(__filename)")
    (world.home / "empty").mkdir()
    program = os.path.realpath(sys.executable if runner == "python3" else shutil.which(runner))
    for line in RUNS[runner]:
        if (runner, line) == ("bun", "my hooks/a.js"):
            line = f"./{line}"  # a bare word may be a script of package.json
        result = agree(world, program, args=line.split(), UV_PYTHON=sys.executable, UV_OFFLINE="1")
        if "my hooks" in line:
            assert result.findings[0].evidence["unquoted"].endswith(line[line.index("my") :])


@pytest.mark.parametrize("line", ["-c pass", "-m json.tool", "-uc gone.py", "-", "--version"])
def test_what_is_no_script_is_not_missing(world, line):
    assert trace(sys.executable, world, args=line.split()).status == "ok"


@pytest.mark.parametrize("word", [f"https://example.com/{SECRET}", "sk-CAESIJ1xQ9rT2mW7kLp4"])
def test_a_key_in_a_programs_place_is_withheld(world, word):
    for line in (f"exec {word}", f"exec $({word})/tool", f"exec python3 {word}"):
        world.write(".local/bin/tool", f"#!/bin/sh\n{line}\n", executable=True)
        path = f"{world.home}/.local/bin:{os.path.dirname(sys.executable)}"
        result = trace("tool", world, path=path)
        assert result.missing == "(withheld)" and word not in every_form(result)
