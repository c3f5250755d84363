"""The tarball and the .deb hold what `cmake --install` gives."""


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_the_tarball_works_where_it_is_unpacked(packages, prefix, shell, consumer):
    [tarball] = packages.glob("*.tar.gz")
    shell("tar", "-xf", tarball)
    unpacked = shell.folder / tarball.name.removesuffix(".tar.gz")
    assert files_in(unpacked) == files_in(prefix)
    assert shell(unpacked / "bin/fatkernel", "--version").startswith("fatkernel ")
    consumer.configure(CMAKE_PREFIX_PATH=unpacked)
    consumer.assert_works("three_lines")


def test_the_deb_has_every_file_and_asks_for_its_libraries(packages, prefix, shell):
    [deb] = packages.glob("*.deb")
    shell("dpkg-deb", "--extract", deb, "unpacked")
    assert files_in(shell.folder / "unpacked/usr") == files_in(prefix)
    assert "trio/fat" in shell("unpacked/usr/bin/fatkernel-bench", "--benchmark_list_tests")
    depends = shell("dpkg-deb", "--field", deb, "Depends")
    for library in ["libbenchmark", "libfmt", "libgomp", "libyaml-cpp"]:
        assert library in depends
