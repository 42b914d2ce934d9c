package_group(
    name = "users",
    packages = [
        "//dashboards/...",
        "//tools/...",
    ],
)

filegroup(
    name = "monitoring",
    srcs = glob([
        "grafana/**",
        "prometheus/**",
    ]),
    visibility = [":users"],
)
