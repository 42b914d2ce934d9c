apiVersion: 1
providers:
  - name: gauntlet
    folder: Gauntlet
    type: file
    options:
      path: /var/lib/grafana/dashboards/gauntlet
