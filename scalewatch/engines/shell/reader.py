"""Follows a script from its first line to its last."""

import re
from collections.abc import Iterable

from scalewatch.engines.shell.commands import UNKNOWABLE, Command, Program
from scalewatch.engines.shell.expansion import GUESS, Scope, Transcript, is_activation
from scalewatch.engines.shell.options import read_options
from scalewatch.engines.shell.runners import ASSIGNMENT, unwrap
from scalewatch.engines.shell.set_up import is_set_up, is_start_up_file
from scalewatch.engines.shell.tokens import Part, Scanner, Token, UnreadableError, Word, bare_text
from scalewatch.model.jobs import Script
from scalewatch.model.limits import MAX_SCRIPT_BYTES

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash")
_CLOSERS = {
    "if": "fi", "case": "esac", "{": "}", "(": ")",
    "for": "done", "while": "done", "until": "done", "select": "done",
}  # fmt: skip
_PIPES = ("|", "|&")
_TESTS = ("[", "[[", "test", "false", "which", "type", "ls")
_EXPORT_ALL = re.compile(r"-\w?\w?a\w?\w?|allexport")
_JOINERS = ("then", "elif", "else", "do", "!", "fi", "esac", "done", "}", ")")
_MOST_RUNNERS = 12


def mentions(script: Script, *words: str) -> bool:
    """The quick test that spares most scripts from being read at all."""
    return any(word in text for text in (script.text, *script.argv) for word in words)


def read_script(script: Script) -> Program:
    """Never raises. Variables that the script does not set stay as ${NAME}."""
    transcript = Transcript()
    env: dict[str, str] = {}
    try:
        if sum(map(len, (script.text, *script.argv))) > MAX_SCRIPT_BYTES:
            raise UnreadableError("a script over the limit of 1 MiB")
        for name, value in script.env:
            env[name] = _fill_references(value, env, transcript)
        outer = Command(tuple(_fill_references(word, env, transcript) for word in script.argv), env)
        if outer.words:
            _Reader(outer, transcript).run(outer)
        elif _is_shell_source(script.text):
            _Reader(outer, transcript).read(script.text)
        else:
            transcript.note("a program in another language", lasting=True)
    except UnreadableError as error:
        transcript.note(str(error), lasting=True)
    if not script.whole:
        transcript.note("another part of the same job", lasting=True)
    return Program(tuple(transcript.commands), tuple(transcript.notes))


def _fill_references(text: str, env: dict[str, str], transcript: Transcript) -> str:
    """Kubernetes replaces $(NAME) in arguments and variables before any shell sees them."""

    def fill(found: re.Match[str]) -> str:
        value = env.get(found[1], f"${{{found[1]}}}" if found[1].isupper() else found[0])
        transcript.spend(len(value))
        return value

    return re.sub(r"(?<!\$)\$\((\w{1,200})\)", fill, text)


def _is_shell_source(text: str) -> bool:
    return not text.startswith("#!") or bool(re.search(r"sh\b", text[:200].partition("\n")[0]))


class _Reader:
    """One shell. `outer` is the command that started it, whose runners its commands inherit."""

    def __init__(self, outer: Command, transcript: Transcript) -> None:
        self._outer, self._transcript = outer, transcript
        self._scope = Scope(outer.env.items(), transcript)
        self._closers: list[str] = []
        self._joined_by = ""
        self._follows_test = False  # in this chain of `&&`, something may well have failed
        self._follows_program = False  # in this pipeline

    @property
    def _is_certain(self) -> bool:
        """Whether the present command runs exactly once."""
        return not (self._closers or self._joined_by == "||" or self._follows_test)

    def read(self, source: str) -> None:
        pending: list[Token] = []
        for token in Scanner(source).tokens():
            self._transcript.spend(8)
            if isinstance(token, str) and "<" not in token and ">" not in token:
                if pending or token != "\n":
                    self._simple_command(pending, background=token == "&")
                    self._operator(token)
                pending = []
            elif pending or not self._keyword(bare_text(token)):
                pending.append(token)
        self._simple_command(pending, background=False)

    def _operator(self, operator: str) -> None:
        self._joined_by = operator
        self._follows_test &= operator == "&&"
        self._follows_program &= operator in _PIPES
        self._keyword(operator)

    def _keyword(self, word: str) -> bool:
        if word in _CLOSERS:
            self._closers.append(_CLOSERS[word])
            return word not in ("for", "select", "case")  # what follows those is no command
        if self._closers[-1:] == [word]:
            self._closers.pop()
        return word in _JOINERS

    def _simple_command(self, tokens: list[Token], *, background: bool) -> None:
        words, stdout, stderr = self._redirections(tokens)
        if _is_shell_hook(words):
            return
        variables, words = self._leading_assignments(words)
        if words and bare_text(words[0]) == "export":
            self._export(words[1:])
            return
        fields = self._fields(words)
        writes_file = bool(stdout) and not stdout.startswith("/dev/")
        if fields == ["exec"]:
            self._outer = self._outer._replace(stderr=stderr)
        elif fields and not self._is_no_program(fields, writes_file=writes_file):
            command = self._command(fields, variables, background=background)
            self.run(command._replace(stderr=stderr), writes_file=writes_file)
            self._follows_program = True
            return
        # After the worker, a file may be its results, or a mark that another job waits for.
        if writes_file or fields[:1] == ["cat"]:
            self._transcript.note("writing a file", harmless_before=True)
        self._follows_test |= bool(fields) and fields[0] in _TESTS

    def _fields(self, words: list[Word]) -> list[str]:
        fields = [field for word in words for field in self._scope.fields(word)]
        if fields[:1] == [GUESS]:  # ${NAME:-}
            self._transcript.note("a command that a variable may give")
        return [field for field in fields if field != GUESS]

    def _leading_assignments(self, words: list[Word]) -> tuple[dict[str, str], list[Word]]:
        """`A=1 B=2`, and the words after them. With no such words, they set the shell's own."""
        count = next((at for at, word in enumerate(words) if not _assigned(word)), len(words))
        variables = {}
        for word in words[:count]:
            name, value = self._assignment(word)
            variables[name] = value
            if count == len(words):
                self._assign(name, value)
        return variables, words[count:]

    def _command(
        self, fields: list[str], variables: dict[str, str], *, background: bool
    ) -> Command:
        self._transcript.spend(100 + len(self._scope.exported))
        return self._outer._replace(
            words=tuple(fields),
            env={**self._scope.exported, **variables},
            background=background or self._joined_by in _PIPES or self._outer.background,
            copies=self._outer.copies if self._is_certain else None,
            enclosed=self._outer.enclosed or bool(self._closers),
        )

    def _redirections(self, tokens: list[Token]) -> tuple[list[Word], str, str]:
        """The words, and the files that standard output and standard error are sent to."""
        words: list[Word] = []
        stdout, stderr, operator = "", self._outer.stderr, ""
        for token in tokens:
            if isinstance(token, str):
                operator = token
                if "<<" in token:
                    self._transcript.note("a here-document")
            elif not operator:
                words.append(token)
            else:
                target = self._scope.text(token)
                if operator == "2>&" and target == "1":
                    stderr = stdout or stderr
                elif operator.startswith(("2>", "&>")) or (operator == ">&" and target != "2"):
                    stderr = target
                    stdout = stdout if operator.startswith("2") else target
                elif operator.lstrip("1") in (">", ">>", ">|"):
                    stdout = target
                operator = ""
        return words, stdout, stderr

    def _assignment(self, word: Word) -> tuple[str, str]:
        found = _assigned(word)
        assert found is not None
        rest = word[0].text[found.end() :]
        value = self._scope.text((Part("text", rest), *word[1:]))
        return found[1], UNKNOWABLE if found[2] else value

    def _assign(self, name: str, value: str, *, export: bool = False) -> None:
        self._scope.assign(name, value if self._is_certain else UNKNOWABLE, export=export)

    def _export(self, words: Iterable[Word]) -> None:
        for word in words:
            if _assigned(word):
                self._assign(*self._assignment(word), export=True)
                continue
            name, equals, value = self._scope.text(word).partition("=")
            if equals or name in self._scope.values:
                self._assign(name, value if equals else self._scope.values[name], export=True)

    def _is_no_program(self, words: list[str], *, writes_file: bool) -> bool:
        """Applies what the command does to the shell, and says whether that is all it does."""
        program, arguments = words[0], words[1:]
        if program == "trap":
            self._transcript.note("a trap", lasting=True)
            return True
        if program in ("tee", "/usr/bin/tee"):
            return self._follows_program  # it only keeps that program's log
        if program == "cd":
            self._change_folder(arguments)
        elif program in ("source", "."):
            self._source("".join(arguments[:1]))
        else:
            self._change_variables(program, arguments)
        return program in ("for", "select", "case") or is_set_up(words, writes_file=writes_file)

    def _change_folder(self, arguments: list[str]) -> None:
        named = next((word for word in arguments if word[:1] != "-"), UNKNOWABLE)
        folder = self._outer.path(named if arguments else "${HOME}")
        folder = folder if self._is_certain else UNKNOWABLE
        self._transcript.spend(len(folder))
        self._outer = self._outer._replace(folder=folder)
        self._assign("PWD", folder if folder.startswith(("/", "${")) else f"${{PWD}}/{folder}")

    def _source(self, path: str) -> None:
        if not is_start_up_file(path):
            self._scope.forget()
            self._transcript.note("a sourced script", is_sourced=True)

    def _change_variables(self, program: str, arguments: list[str]) -> None:
        if program == "shift":
            self._scope.arguments = None
        elif program == "set" and "--" in arguments:
            given = arguments[arguments.index("--") + 1 :]
            self._scope.arguments = given if self._is_certain else None
        elif program == "set" and any(map(_EXPORT_ALL.fullmatch, arguments)):
            self._scope.export_all = True
        elif program in ("for", "select") and arguments:
            self._assign(arguments[0], UNKNOWABLE)
        elif program in ("unset", "read", "local", "declare", "readonly"):
            for name in arguments:
                self._assign(name.partition("=")[0], "" if program == "unset" else UNKNOWABLE)

    def run(self, command: Command, *, writes_file: bool = False) -> None:
        """Records the command, or whatever its runners and shells start."""
        while len(command.runners) < _MOST_RUNNERS and (unwrapped := unwrap(command)):
            command, extra = unwrapped
            if extra:
                self._transcript.note(extra, lasting=True)
        source = _inline_source(command) if len(command.runners) < _MOST_RUNNERS else None
        if source is not None:
            shell = command._replace(runners=(*command.runners, command.program))
            _Reader(shell, self._transcript).read(source)
        elif writes_file or not is_set_up(command.words):
            self._transcript.commands.append(_without_marks(command))


def _without_marks(command: Command) -> Command:
    marked = (text for text in (*command.words, *command.env.values()) if GUESS in text)
    return command._replace(
        words=tuple(word.replace(GUESS, "") for word in command.words),
        env={name: value.replace(GUESS, "") for name, value in command.env.items()},
        guessed=frozenset(text.replace(GUESS, "") for text in marked),
        folder=command.folder.replace(GUESS, UNKNOWABLE),
        stderr=command.stderr.replace(GUESS, ""),
    )


def _assigned(word: Word) -> re.Match[str] | None:
    return ASSIGNMENT.match(bare_text(word[:1]))


def _is_shell_hook(words: list[Word]) -> bool:
    if len(words) != 2 or bare_text(words[0]) != "eval":
        return False
    parts = [part for part in words[1] if part.kind != "text" or part.text]
    return len(parts) == 1 and is_activation(parts[0])


def _inline_source(command: Command) -> str | None:
    """The text after `sh -c`."""
    if command.program not in _SHELLS:
        return None
    valued = re.compile(r"-[a-z]*o|-O|--rcfile").fullmatch
    options, rest = read_options(
        command.words[1:], lambda name: bool(valued(name)), stop_early=True
    )
    inline = any(name[1:2] != "-" and "c" in name for name, _ in options)
    return rest[0] if inline and rest else None
