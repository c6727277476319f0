from support.programs import TPUD

SANITIZED = any(mark in TPUD.read_bytes() for mark in (b"__asan_", b"__tsan_"))
