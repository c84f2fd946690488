"""The tests of CPython whose outcome under the default policy is not the unconfined one."""

import dataclasses


@dataclasses.dataclass
class Difference:
    reason: str
    unconfined: str
    confined: str
    tests: list


# For an ordinary user there are none. Root differs because a run holds no capabilities.
AS_ROOT = [
    Difference(
        "Giving a file away needs CAP_CHOWN.",
        unconfined="passed",
        confined="failed",
        tests=[
            "test_os.ChownFileTests.test_chown_with_root",
            "test_posix.PosixTester.test_chown",
            "test_posix.PosixTester.test_fchown",
            "test_posix.PosixTester.test_lchown",
        ],
    ),
    Difference(
        "Changing groups needs CAP_SETGID.",
        unconfined="passed",
        confined="failed",
        tests=[
            "test_posix.PosixGroupsTester.test_initgroups",
            "test_posix.PosixGroupsTester.test_setgroups",
        ],
    ),
    Difference(
        "These first try to set a trusted.* attribute, which needs CAP_SYS_ADMIN.",
        unconfined="passed",
        confined="skipped",
        tests=[
            "test_shutil.TestCopy.test_copy2_xattr",
            "test_shutil.TestCopy.test_copyxattr",
            "test_shutil.TestCopy.test_copyxattr_symlinks",
        ],
    ),
    Difference(
        "These run only where file modes bind, as they do for root without CAP_DAC_OVERRIDE.",
        unconfined="skipped",
        confined="passed",
        tests=[
            "test_shutil.TestRmTree.test_on_error",
            "test_shutil.TestWhich.test_non_matching_mode",
            "test_shutil.TestWhichBytes.test_non_matching_mode",
            "test_tempfile.TestMkdtemp.test_read_only_directory",
            "test_tempfile.TestMkstempInner.test_read_only_directory",
        ],
    ),
]
