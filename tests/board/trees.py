"""Sensor trees for each board, with the layouts and traps of the real ones and invented values."""

import os

ORIN_ZONES = [f"{name}-thermal" for name in ("cpu", "gpu", "cv0", "cv1", "soc0", "soc1", "tj")]
XAVIER_ZONES = ["CPU-therm", "GPU-therm", "AUX-therm", "AO-therm", "PMIC-Die", "thermal-fan-est"]
SMALL_RAILS = {"1-0040": {"VDD_IN": 12, "VDD_CPU_GPU_CV": 5, "VDD_SOC": 3}}
NANO_MODES = [("15W", 240, 612), ("25W", 240, 918), ("MAXN_SUPER", 240, -1), ("7W", 252, 408)]

# chip, rails in watts by I2C address, zones, GPU node, throttle point, true total in watts
BOARDS = {
    "Orin Nano": ("234", SMALL_RAILS, ORIN_ZONES, "17000000.gpu", 99, 12),
    "Orin NX": (
        "234",
        SMALL_RAILS,
        [z.replace("thermal", "therm") for z in ORIN_ZONES],
        "17000000.ga10b",
        99,
        12,
    ),
    "AGX Orin": (
        "234",
        {
            "1-0040": {"VDD_GPU_SOC": 10, "VDD_CPU_CV": 4, "VIN_SYS_5V0": 6},
            "1-0041": {"NC": 9, "VDDQ_VDD2_1V8AO": 2},
        },
        *(ORIN_ZONES, "17000000.gpu", 99, 20),
    ),
    "Thor": (
        "264",
        {
            "2-0040": {"VDD_GPU": 2, "VDD_CPU_SOC_MSS": 6, "VIN_SYS_5V0": 5},
            "2-0044": {"VIN": 19.78},
        },
        *(["cpu-thermal", "gpu-thermal", "soc012-thermal", "tj-thermal"], "gpu-gpc-0", 109, 19.78),
    ),
    "Xavier NX": (
        "194",
        {"7-0040": SMALL_RAILS["1-0040"]},
        XAVIER_ZONES,
        "17000000.gv11b",
        90.5,
        12,
    ),
    "AGX Xavier": (
        "194",
        {"1-0040": {"GPU": 8, "CPU": 3, "SOC": 2}, "1-0041": {"CV": 0, "VDDRQ": 1, "SYS5V": 2}},
        *(XAVIER_ZONES, "17000000.gv11b", 90, 16),
    ),
}


def put(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (folder / ".new").write_text(f"{value}\n")
        (folder / ".new").replace(folder / name)


def make_board(root, name="Orin Nano"):
    chip, monitors, zones, gpu, throttle, _ = BOARDS[name]
    put(
        root / "proc/device-tree",
        model=f"NVIDIA Jetson {name}\0",
        compatible=f"nvidia,p3767\0nvidia,tegra{chip}\0",
    )
    put(root / "sys/class/hwmon/hwmon0", name="pwmfan", pwm1=102)
    put(root / "sys/class/hwmon/hwmon1", name="pwm_tach", rpm=2100)
    for number, (address, rails) in enumerate(monitors.items(), 5):
        monitor = root / f"sys/bus/i2c/devices/{address}/hwmon/hwmon{number}"
        if "VIN" in rails:
            put(monitor, name="ina238", power1_input=round(rails["VIN"] * 1e6))
        else:
            put(
                monitor,
                name="ina3221",
                in7_label="sum of shunt voltages",
                in7_input=9000,
                curr4_input=9000,
            )
            for k, (label, watts) in enumerate(rails.items(), 1):
                put(
                    monitor,
                    **{f"in{k}_label": label, f"in{k}_input": 5000, f"curr{k}_input": 200 * watts},
                )
        (root / f"sys/class/hwmon/hwmon{number}").symlink_to(monitor)  # the same one, seen twice
    for number, zone in enumerate(zones):
        celsius = 100 if "PMIC" in zone else -256 if "cv0" in zone else 52 - number
        put(root / f"sys/class/thermal/thermal_zone{number}", type=zone, temp=1000 * celsius)
    for k, (kind, celsius) in enumerate(
        [("critical", throttle + 5.5), ("passive", 70), ("active", 74), ("passive", throttle)]
    ):
        trip = {f"trip_point_{k}_type": kind, f"trip_point_{k}_temp": round(1000 * celsius)}
        put(root / "sys/class/thermal/thermal_zone0", **trip)
    for number, (kind, state) in enumerate(
        [("cpufreq-cpu0", 0), ("pwm-fan", 2), ("hot-surface-alert", 1)]
    ):
        put(root / f"sys/class/thermal/cooling_device{number}", type=kind, cur_state=state)
    put(root / "sys/class/devfreq/15340000.vic", cur_freq=115_000_000)
    put(root / "sys/class/devfreq" / gpu, cur_freq=612_000_000)
    if name != "Thor":
        put(root / "sys/class/devfreq" / gpu / "device", load=630)
    put(root / "sys/class/power_supply/ucsi-source-psy-1", type="USB", online=1)
    modes = "".join(
        f"< POWER_MODEL ID={number} NAME={mode} >\nCPU_ONLINE CORE_0 1\n"
        f"TPC_POWER_GATING TPC_PG_MASK {mask}\n"
        f"GPU MAX_FREQ {max(-1, megahertz * 10**6)}  # a comment\n"
        for number, (mode, mask, megahertz) in enumerate(NANO_MODES)
    )
    put(
        root / "etc",
        **{
            "nvpmodel.conf": f"< PARAM TYPE=CLOCK NAME=GPU >\nMAX_FREQ /sys/x\n"
            f"{modes}< PM_CONFIG DEFAULT=1 >"
        },
    )
    put(root / "var/lib/nvpmodel", status="pmode:0001")
    return root


def heat(root, celsius):
    put(root / "sys/class/thermal/thermal_zone0", temp=round(1000 * celsius))


def battery(root, percent, status="Discharging"):
    values = {
        "capacity": percent,
        "status": status,
        "voltage_now": 12_000_000,
        "current_now": -1_000_000,
    }
    put(
        root / "sys/class/power_supply/battery",
        type="Battery",
        **values,
        energy_now=percent * 960_000,
    )


def asleep(path):
    """Reads of it fail with EAGAIN for as long as the returned descriptor is open."""
    path.unlink()
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)
