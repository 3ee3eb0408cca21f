# For Prometheus to find each replica. The status page is not served here.
apiVersion: v1
kind: Service
metadata:
  {{- include "gcd.metadata" (list . "-metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "gcd.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
