#!/usr/bin/env python3
"""Writes docs/cpp-api.md and docs/python-api.md from the comments of the public declarations.

tree-sitter parses the headers and `ast` the Python package. Nothing is compiled or imported, so it
needs neither CUDA nor PyTorch. `make reference` installs the parser and runs this.

Every public name needs a comment: `///` before it or `///<` after it in C++, and a docstring in
Python. An enum's comment may serve for all its values. A comment is plain text, apart from `code`
in backticks, indented examples, and lists such as a docstring's "Args:".
"""

import argparse
import ast
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest
from pathlib import Path

import tree_sitter_cuda
from result_folder import InputError, write_files
from tree_sitter import Language, Node, Parser


@dataclass
class Entry:
    """A header, a module or a declaration."""

    name: str
    signature: str
    comment: str
    members: list["Entry"] = field(default_factory=list)
    is_field: bool = False


# C++

CPP_TYPES = {"struct_specifier", "class_specifier", "union_specifier", "enum_specifier"}
CPP_UNNAMED = {"comment", "friend_declaration", "static_assert_declaration"}
CPP_UNNAMED |= {"preproc_include", "preproc_call"}


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def comment_text(nodes: list[Node]) -> str:
    return "\n".join(text_of(node).lstrip("/").removeprefix("<")[1:] for node in nodes)


def cpp_comment(node: Node) -> str:
    lines: list[Node] = []
    before, after = node.prev_named_sibling, node.next_named_sibling
    while before and text_of(before).split()[0] == "///":
        lines.insert(0, before)
        before = before.prev_named_sibling
    while after and text_of(after).startswith("///<"):
        lines.append(after)
        after = after.next_named_sibling
    return comment_text(lines)


def cpp_signature(node: Node, end: Node | None) -> str:
    """The declaration as it is written, up to `end`."""
    written = (node.text or b"")[: end and end.start_byte - node.start_byte].decode()
    return textwrap.dedent(" " * node.start_point.column + written).rstrip("; \n")


def cpp_entries(scope: Node, is_public: bool = True) -> Iterator[Entry]:
    condition = scope.child_by_field_name("condition") or scope.child_by_field_name("name")
    for node in (child for child in scope.named_children if child != condition):
        if node.type == "access_specifier":
            is_public = text_of(node) == "public"
        elif node.type == "namespace_definition":
            names = text_of(node.child_by_field_name("name")).split("::")
            if "detail" not in names:
                yield from cpp_entries(node.children[-1])
        elif node.type in {"preproc_if", "preproc_ifdef", "preproc_elif", "preproc_else"}:
            yield from cpp_entries(node, is_public)
        elif is_public and (entry := cpp_entry(node)):
            yield entry


def cpp_entry(node: Node) -> Entry | None:
    core = node.named_children[-1] if node.type == "template_declaration" else node
    if (defined := core.child_by_field_name("type")) and defined.child_by_field_name("body"):
        core = defined  # A nested type parses as a field.
    if core.type in CPP_UNNAMED or inherits_constructors(core):
        return None
    named = core
    while inner := named.child_by_field_name("declarator") or named.child_by_field_name("name"):
        named = inner
        if named.type == "reference_declarator":
            named = named.named_children[0]
    if named == core:
        raise InputError(f"line {node.start_point.row + 1}: cannot read {text_of(node)[:60]!r}")

    body = core.child_by_field_name("body")
    end = next((one for one in core.children if one.type == "field_initializer_list"), body)
    entry = Entry(text_of(named), cpp_signature(node, end), cpp_comment(node))
    if body and core.type in CPP_TYPES:
        entry.members = list(cpp_entries(body, core.type != "class_specifier"))
    if core.type == "enum_specifier" and not any(value.comment for value in entry.members):
        entry.signature, entry.members = cpp_signature(node, None), []
    is_function = named.parent is not None and named.parent.type == "function_declarator"
    entry.is_field = core.type in {"field_declaration", "enumerator"} and not is_function
    return entry


def inherits_constructors(node: Node) -> bool:
    names = text_of(node).removeprefix("using ").rstrip(";").split("::")
    return node.type == "using_declaration" and names[-2:] == [names[-1]] * 2


def read_headers(root: Path) -> Iterator[Entry]:
    parser = Parser(Language(tree_sitter_cuda.language()))
    for path in sorted((root / "include/fatkernel").rglob("*")):
        name = path.relative_to(root / "include")
        if path.suffix in {".h", ".hpp", ".cuh"} and "detail" not in name.parts:
            unit = parser.parse(path.read_bytes()).root_node
            opening = list(takewhile(lambda node: node.type == "comment", unit.children))
            try:
                yield Entry(f"<{name}>", "", comment_text(opening), list(cpp_entries(unit)))
            except InputError as error:
                raise InputError(f"include/{name}: {error}") from error


# Python


class Module:
    """A module's source, or the stub of an extension."""

    def __init__(self, root: Path, name: str) -> None:
        stem = root / "python" / name.replace(".", "/")
        paths = [stem / "__init__.py", stem.with_suffix(".pyi"), stem.with_suffix(".py")]
        path = next(filter(Path.is_file, paths), paths[-1])
        self.root, self.name, self.source = root, name, path.read_text(encoding="utf-8")
        self.tree = ast.parse(self.source, path)
        assignments = (node for node in self.tree.body if isinstance(node, ast.Assign))
        self.values = {ast.unparse(node.targets[0]): node.value for node in assignments}

    def exports(self) -> Entry:
        members = [self.find(name) for name in ast.literal_eval(self.values["__all__"])]
        members.sort(key=lambda entry: (entry.name.endswith("Error"), entry.name[0].isupper()))
        return Entry(self.name, "", ast.get_docstring(self.tree) or "", members)

    def find(self, name: str) -> Entry:
        for node in self.tree.body:
            if isinstance(node, ast.ImportFrom) and name in [one.name for one in node.names]:
                return Module(self.root, node.module or "").find(name)
        for entry in self.entries(self.tree.body):
            if entry.name == name:
                return entry
        raise InputError(f"{self.name}: {name} is exported, but not defined")

    def entries(self, body: list[ast.stmt], owner: str = "") -> Iterator[Entry]:
        """`owner` is "self." in a constructor, where only the object's attributes count."""
        for node, following in zip_longest(body, body[1:]):
            match node:
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if not owner:
                    heading, comment = self.heading(node), ast.get_docstring(node) or ""
                    inner = self.entries(node.body) if isinstance(node, ast.ClassDef) else ()
                    # Users cannot call a constructor that takes the extension's types.
                    is_special = name.endswith("__") and comment and "_native." not in heading
                    if is_special or not name.startswith("_"):
                        yield Entry(name, heading, comment, list(inner))
                    if name == "__init__":
                        yield from self.entries(node.body, "self.")
                case ast.AnnAssign(target=target) | ast.Assign(targets=[target]):
                    if found := re.fullmatch(re.escape(owner) + r"(?!_)(\w+)", ast.unparse(target)):
                        written = self.expand(ast.get_source_segment(self.source, node) or "")
                        comment = ast.get_docstring(ast.Module([following], [])) or ""
                        yield Entry(found[1], found[1] if owner else written, comment, [], True)

    def heading(self, node: ast.FunctionDef | ast.ClassDef) -> str:
        first = min(one.lineno for one in [node, *node.decorator_list])
        lines = self.source.splitlines()[first - 1 : max(node.body[0].lineno - 1, node.lineno)]
        return self.expand(textwrap.dedent("\n".join(lines)).rstrip().removesuffix(":"))

    def expand(self, signature: str) -> str:
        """Spells out the module's constants and union aliases, which a user cannot look up."""
        for name, value in self.values.items():
            if isinstance(value, ast.Constant | ast.BinOp):
                signature = re.sub(rf"\b{name}\b(?!:)", ast.unparse(value), signature)
        return signature


# Markdown

MARKUP = re.compile(r"(`[^`]+`)|[\\`*<\[|~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+#>]|(?<=^\d)[.)](?= )")


def prose(text: str) -> str:
    return MARKUP.sub(lambda found: found[1] or "\\" + found[0], " ".join(text.split()))


def fenced(code: str, language: str) -> str:
    return f"```{language}\n{code}\n```"


def paragraphs(comment: str, language: str) -> Iterator[str]:
    for block in filter(None, comment.split("\n\n")):
        title, _, rest = block.partition("\n")
        if block.startswith(" "):
            yield fenced(textwrap.dedent(block), language)
        elif title.endswith(":") and rest.startswith(" "):
            items = (item.partition(":") for item in re.split(r"\n(?! )", textwrap.dedent(rest)))
            yield prose(title)
            yield "\n".join(f"- `{name}`: {prose(text)}" for name, _, text in items)
        else:
            yield prose(block)


def describe(entry: Entry, language: str) -> Iterator[str]:
    """Fields form a list, after which each method has its signature and its comment."""
    if entry.signature:
        yield fenced(entry.signature, language)
    yield from paragraphs(entry.comment, language)
    if fields := [member for member in entry.members if member.is_field]:
        yield "\n".join(f"- `{' '.join(f.signature.split())}`: {prose(f.comment)}" for f in fields)
    for member in sorted(entry.members, key=lambda one: bool(one.members)):
        if member.members:
            yield f"#### `{entry.name}{'::' if language == 'cpp' else '.'}{member.name}`"
        if not member.is_field:
            yield from describe(member, language)


def page(title: str, opening: str, language: str, units: list[Entry]) -> bytes:
    blocks = ["<!-- Generated by `make reference`. Edit the comments, not this page. -->"]
    blocks += [f"# {title}", opening]
    contents = []
    for unit in units:
        anchor = re.sub(r"[^\w-]", "", unit.name.lower())
        names = ", ".join(dict.fromkeys(f"`{entry.name}`" for entry in unit.members))
        contents.append(f"- [`{unit.name}`](#{anchor}): {names}")
    blocks.append("\n".join(contents))
    for unit in units:
        blocks += [f"## `{unit.name}`", *paragraphs(unit.comment, language)]
        for entry in unit.members:
            blocks += [f"### `{entry.name}`", *describe(entry, language)]
    return ("\n\n".join(blocks) + "\n").encode()


def uncommented(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        if not entry.comment.strip():
            yield entry.name
        yield from (f"{entry.name} {name}" for name in uncommented(entry.members))


def make_pages(root: Path) -> dict[str, bytes]:
    headers = list(read_headers(root))
    modules = [Module(root, name).exports() for name in ("fatkernel", "fatkernel.torch")]
    if names := list(uncommented(headers + modules)):
        raise InputError("these public names have no comment:\n  " + "\n  ".join(names))
    cpp = "Generated from the headers' comments. Every name is in the namespace `fatkernel`."
    python = "Generated from the package's docstrings."
    return {
        "docs/cpp-api.md": page("C++ reference", cpp, "cpp", headers),
        "docs/python-api.md": page("Python reference", python, "python", modules),
    }


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="change nothing; exit 1 if stale")
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).resolve().parents[1], help="the repository"
    )
    options = parser.parse_args(arguments)
    root: Path = options.root
    try:
        stale = {
            name: new
            for name, new in make_pages(root).items()
            if not (root / name).is_file() or (root / name).read_bytes() != new
        }
        if not options.check:
            write_files(root, stale)
    except (InputError, OSError, SyntaxError, UnicodeError) as error:
        print(f"api_reference: {error}", file=sys.stderr)
        return 2
    for name in stale:
        print(f"{name}: {'stale' if options.check else 'rewritten'}")
    if options.check and stale:
        print("Run make reference to rewrite them.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
