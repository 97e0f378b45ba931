"""`scalewatch completion`: static scripts, so that pressing Tab starts no Python."""

from scalewatch.cli import exits
from scalewatch.cli.arguments import COMMANDS, SHELLS
from scalewatch.settings.options import OPTIONS


def run(shell: str) -> int:
    zsh = "autoload -U +X bashcompinit && bashcompinit\n" if shell == "zsh" else ""
    print(_fish() if shell == "fish" else zsh + _bash())
    return exits.WELL


def _bash() -> str:
    shared = " ".join([*(option.flag for option in OPTIONS), "--help", "--version"])
    values = "".join(
        f'        {option.flag}) words="{" ".join(option.choices)}" ;;\n'
        for option in OPTIONS
        if option.value_name
    )
    own = "".join(
        f'            {name}) words="{" ".join(flag for flag, _, _ in flags)} {shared}" ;;\n'
        for name, (_, flags) in COMMANDS.items()
    )
    return f"""\
_scalewatch() {{
    local word words="{" ".join(COMMANDS)} {shared}"
    for word in "${{COMP_WORDS[@]:1:$((COMP_CWORD - 1))}}"; do
        case $word in
{own}        esac
    done
    case ${{COMP_WORDS[COMP_CWORD-1]}} in
{values}        completion) words="{" ".join(SHELLS)}" ;;
        explain) words="" ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _scalewatch scalewatch"""


def _fish() -> str:
    start = "complete -c scalewatch"
    lines = [f"{start} -f -n __fish_use_subcommand -a '{' '.join(COMMANDS)}'"]
    lines += [
        f"{start} -n '__fish_seen_subcommand_from {name}' -l {flag[2:]}{' -x' * bool(value)}"
        for name, (_, flags) in COMMANDS.items()
        for flag, value, _ in flags
    ]
    for option in OPTIONS:
        value = f" -x -a '{' '.join(option.choices)}'" if option.choices else " -r"
        lines.append(f"{start} -l {option.flag[2:]}{value if option.value_name else ''}")
    return "\n".join(lines)
