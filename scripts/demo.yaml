apiVersion: v1
kind: Namespace
metadata: { name: demo }
---
# A pod is refused until its account exists, and the default one of a new namespace comes a moment late.
apiVersion: v1
kind: ServiceAccount
metadata: { name: demo }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec:
  selector: { app: web }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: v1
kind: Pod
metadata: { name: web, labels: { app: web } }
spec:
  nodeName: w2
  serviceAccountName: demo
  terminationGracePeriodSeconds: 1
  containers:
    - name: web
      image: busybox:lab
      command:
        - busybox
        - sh
        - -c
        - echo "Hello from the pod web on $NODE" >/www/index.html && exec busybox httpd -f -p 8080 -h /www
      env: [{ name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }]
      volumeMounts: [{ name: www, mountPath: /www }]
      readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 }
  volumes: [{ name: www, emptyDir: {} }]
---
apiVersion: v1
kind: Pod
metadata: { name: client }
spec:
  nodeName: w1
  serviceAccountName: demo
  terminationGracePeriodSeconds: 1
  containers:
    - name: client
      image: busybox:lab
      command: [busybox, tail, -f, /dev/null]
