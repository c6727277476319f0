"""How the firmware gets to a stick. tests/unit/firmware_test.cpp has the search of libraries."""

import subprocess

from support.emulator import FIRMWARE


def test_an_import_starts_the_stick_that_waited_for_it(coral):
    rig = coral(firmware=False).start()
    error = rig.failure_of("initialize")
    assert error["reason"] == "firmware_missing"
    assert "tpuctl firmware import" in error["hint"]
    assert rig.emulator.trace() == []

    # The daemon's pinned hash decides, so tpuctl need not be told it.
    assert rig.tpuctl_json("firmware", "import", rig.emulator.firmware)["restarted"] == ["tpu0"]
    rig.wait_for("tpu0", state="ready", health="ok")

    rig.stop()
    rig.stick.replug()
    rig.start().wait_for("tpu0", state="ready")


def test_a_warm_stick_works_without_firmware_but_warns(coral):
    rig = coral(firmware=False, start="warm").initialize()
    concern = rig.concerns()["firmware_missing"]
    assert concern["severity"] == "warn"
    assert "github.com/google-coral/libedgetpu" in concern["hint"]


def test_an_import_with_the_daemon_stopped(coral):
    rig = coral(firmware=False)
    result = rig.tpuctl_json("firmware", "import", rig.emulator.firmware, *rig.stand_in_flags())
    assert result["path"].startswith(str(rig.state_dir))
    assert rig.doctor(code=1)["firmware_found"]["severity"] == "ok"
    rig.initialize()


def test_a_wrong_file_is_refused_by_name(coral, tmp_path):
    rig = coral(firmware=False)
    page = tmp_path / "saved page.bin"
    page.write_text("<!DOCTYPE html>\r\n<html>")
    for _ in "stopped", "running":
        done = rig.tpuctl("firmware", "import", page, *rig.stand_in_flags())
        assert done.returncode == 1
        assert str(page) in done.stderr and "web page" in done.stderr
        assert not list(rig.state_dir.glob("*.bin"))
        if not rig.process:
            rig.start()


def test_an_installed_library_is_found_late_and_may_then_be_removed(coral, tmp_path):
    rig = coral(firmware=False)
    rig.env["LD_LIBRARY_PATH"] = f"{tmp_path}:{rig.env.get('LD_LIBRARY_PATH', '')}"
    assert rig.start().failure_of("initialize")["reason"] == "firmware_missing"

    library = tmp_path / "libedgetpu.so.1.0"
    library.write_bytes(b"\x7fELF" + bytes(5000) + FIRMWARE + bytes(5000))
    rig.initialize().stop()
    library.unlink()
    rig.stick.replug()
    rig.start().wait_for("tpu0", state="ready", health="ok")


def test_a_bad_configured_file_is_named(coral, tmp_path):
    damaged = tmp_path / "damaged.bin"
    damaged.write_bytes(FIRMWARE[:-1])
    rig = coral("--firmware", damaged, firmware=False).start()
    assert str(damaged) in rig.failure_of("initialize")["message"]


def test_a_bad_hash_in_the_configuration_is_refused(make_daemon):
    daemon = make_daemon("--check-config")
    daemon.config.write_text('firmware-sha256 = "3b07"\n')
    done = subprocess.run(daemon.command, env=daemon.env, capture_output=True, text=True)
    assert done.returncode != 0
    assert "line 1" in done.stderr and "64 hexadecimal digits" in done.stderr
