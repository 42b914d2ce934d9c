apiVersion: 1
datasources:
  - name: Gauntlet Prometheus
    uid: gauntlet-prometheus
    type: prometheus
    access: proxy
    url: http://localhost:9090
