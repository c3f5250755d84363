"""The reference pages are fresh and whole, and their generator keeps what the comments say."""

import ast
import re
from pathlib import Path

import pytest

for parser in ("tree_sitter", "tree_sitter_cuda"):
    pytest.importorskip(parser, reason=f"{parser} is missing; `make reference` installs it")

import api_reference  # noqa: E402

ROOT = Path(__file__).parents[2]
HEADERS = sorted(path for path in (ROOT / "include/fatkernel").iterdir() if path.is_file())
HEADER = "include/fatkernel/box.cuh"
MODULE = "python/fatkernel/_box.py"
SOURCES = {
    HEADER: """\
// Boxes:
//
//   Box<int> box(1);
#pragma once
#if !defined(__CUDACC__)
#error "Use nvcc."
#endif
namespace fatkernel {
namespace detail {
struct Hidden {};
}
/// A box.
template <class T>
class Box {
  int hidden_;

 public:
  /// Fills it.
  explicit Box(T value = {}) : hidden_(value) {}
  /// Looks inside.
  __device__ const T& peek(int row,
                           int column) const;
  /// A lid.
  struct Lid {
    int size = 1;  ///< Its size.
  };
  /// The sides.
  enum class Side { left, right };
};
}  // namespace fatkernel
""",
    "include/fatkernel/detail/hidden.hpp": "struct Hidden {};\n",
    "python/fatkernel/__init__.py": '''\
"""Boxes."""
from fatkernel._box import Box, pack
__all__ = ["Box", "pack"]
''',
    MODULE: '''\
import a_module_that_is_not_installed
SIZE = 3
class Box:
    """A box."""
    def __init__(self):
        hidden = self._hidden = 1
        self.lid = hidden
        """Its lid."""
def pack(size: int = SIZE) -> Box:
    """Packs.

    Args:
        size: How large,
            in all: bytes.
    """
def hidden(): ...
''',
    "python/fatkernel/torch/__init__.py": '"""Nothing."""\n__all__ = []\n',
}


class Repository:
    def __init__(self, root, capsys):
        self.root, self.capsys = root, capsys
        for name, text in SOURCES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)

    def edit(self, name, old, new):
        assert old in SOURCES[name]
        (self.root / name).write_text(SOURCES[name].replace(old, new))

    def run(self, *arguments):
        code = api_reference.main(["--root", str(self.root), *arguments])
        return code, "".join(self.capsys.readouterr())

    def page(self, language):
        code, said = self.run()
        assert code == 0, said
        return (self.root / f"docs/{language}-api.md").read_text()


@pytest.fixture
def repo(tmp_path, capsys):
    return Repository(tmp_path, capsys)


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"\n## `{heading}`\n")[1].split("\n## ")[0]


def test_the_pages_are_fresh_and_every_public_name_has_a_comment(capsys):
    assert api_reference.main(["--check"]) == 0, "".join(capsys.readouterr())


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_no_public_declaration_of_a_header_is_missing(header):
    """This leans on clang-format's layout, and so shares nothing with the parser."""
    shown = " ".join(section("cpp-api.md", f"<fatkernel/{header.name}>").split()).replace("\\", "")
    hidden = r"^namespace detail \{\n(?:[^\n]*\n\}$|.*?^\}  // namespace detail)|^ private:.*?^\};"
    public = re.sub(hidden, "", header.read_text(), flags=re.MULTILINE | re.DOTALL)
    comments = re.findall(r"///<? (.*)", public)
    names = re.findall(r"^(?:struct|class|enum class|concept) (\w+)", public, re.MULTILINE)
    names += re.findall(r"^[\w\[][^(=\n]* (\w+)\(", public, re.MULTILINE)
    assert comments and names
    assert [line for line in comments if " ".join(line.split()) not in shown] == []
    assert [name for name in names if f"### `{name}`" not in shown] == []


@pytest.mark.parametrize("package", ["fatkernel", "fatkernel.torch"])
def test_no_public_name_of_a_package_is_missing(package):
    tree = ast.parse((ROOT / "python" / package.replace(".", "/") / "__init__.py").read_text())
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.alias))
    names = {node.asname or node.name for node in imports}
    names |= {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    shown = set(re.findall(r"^### `(\w+)`", section("python-api.md", package), re.MULTILINE))
    assert shown == {name for name in names if not name.startswith("_")}


def test_cpp_signatures_are_as_written_without_bodies_or_private_parts(repo):
    page = repo.page("cpp")
    assert "Generated" in page.splitlines()[0]
    assert "Boxes:\n\n```cpp\nBox<int> box(1);\n```" in page
    assert "```cpp\ntemplate <class T>\nclass Box\n```\n\nA box." in page
    assert "```cpp\nexplicit Box(T value = {})\n```\n\nFills it." in page
    assert f"\n__device__ const T& peek(int row,\n{' ' * 25}int column) const\n" in page
    assert "\nenum class Side { left, right }\n" in page
    assert page.endswith("struct Lid\n```\n\nA lid.\n\n- `int size = 1`: Its size.\n")
    assert "hidden" not in page.lower()


def test_python_is_read_without_importing_it(repo):
    page = repo.page("python")
    assert "Generated" in page.splitlines()[0]
    assert "```python\ndef pack(size: int = 3) -> Box\n```" in page
    assert "Args:\n\n- `size`: How large, in all: bytes.\n" in page
    assert "- `lid`: Its lid.\n" in page
    assert "hidden" not in page


@pytest.mark.parametrize(
    "comment, shown",
    [
        ("|a| <= b * c, for vector<T>& [i]", r"\|a\| \<= b \* c, for vector\<T>\& \[i]"),
        ("__ldg, block_dim and `__a<b>*`", r"\_\_ldg, block_dim and `__a<b>*`"),
        (r"# $HOME ~ \n ` --flag", r"\# \$HOME \~ \\n \` --flag"),
        ("- 1", r"\- 1"),
        ("1. No list", r"1\. No list"),
    ],
)
def test_special_characters_stay_text(repo, comment, shown):
    repo.edit(HEADER, "A box.", comment)
    assert f"\n{shown}\n" in repo.page("cpp")


@pytest.mark.parametrize("name, page", [(HEADER, "cpp"), (MODULE, "python")])
def test_a_changed_comment_fails_the_check_until_the_page_is_rewritten(repo, name, page):
    assert repo.run("--check")[0] == 1
    assert not (repo.root / "docs").exists()
    repo.run()
    repo.edit(name, "A box.", "A crate.")
    code, said = repo.run("--check")
    assert (code, said.splitlines()[0]) == (1, f"docs/{page}-api.md: stale")
    assert repo.run() == (0, f"docs/{page}-api.md: rewritten\n")
    assert repo.run("--check") == (0, "")


@pytest.mark.parametrize(
    "name, old, new, cause",
    [
        (HEADER, "/// A box.", "// A box.", "<fatkernel/box.cuh> Box\n"),
        (HEADER, "/// Looks inside.", "", "<fatkernel/box.cuh> Box peek\n"),
        (HEADER, "///< Its size.", "", "Box Lid size\n"),
        (HEADER, "///< Its size.", "///< Its size.\n    int more;", "Box Lid more\n"),
        (HEADER, "{ left,", "{ left,  ///< One.\n", "Box Side right\n"),
        (HEADER, '#error "Use nvcc."', "void extra();", "<fatkernel/box.cuh> extra\n"),
        (HEADER, "/// A box.", "@ @;", "include/fatkernel/box.cuh: line "),
        (MODULE, '"""A box."""', "", "fatkernel Box\n"),
        (MODULE, '"""Its lid."""', "", "fatkernel Box lid\n"),
        (MODULE, "def pack", "def unpack", "pack is exported, but not defined"),
        (MODULE, "def pack", "def def", "_box.py, line 9"),
    ],
)
def test_an_error_names_the_declaration_and_writes_nothing(repo, name, old, new, cause):
    repo.edit(name, old, new)
    code, said = repo.run()
    assert code == 2
    assert cause in said
    assert not (repo.root / "docs").exists()
