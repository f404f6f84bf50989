# Each replica keeps its own checkpoint on a volume: that is what catches a rolled-back database.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: procura
spec:
  replicas: 2
  serviceName: procura-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: procura}
  template:
    metadata:
      labels: {app.kubernetes.io/name: procura}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service would put variables named PROCURA_… into the pod.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: procura}
      containers:
        - name: procura
          image: procura
          # A link and not a copy, so that rotated keys reach a running replica.
          command:
            - sh
            - -ec
            - |
              umask 077
              mkdir -p "$PROCURA_DATA_DIR"
              ln -sf /etc/procura/keys/keys.json "$PROCURA_DATA_DIR/keys.json"
              exec procura serve
          envFrom:
            - configMapRef: {name: procura}
          env:
            - {name: PROCURA_DATA_DIR, value: /var/lib/procura/data}
            - {name: PROCURA_TLS_CERT, value: /etc/procura/tls/tls.crt}
            - {name: PROCURA_TLS_KEY, value: /etc/procura/tls/tls.key}
            - name: PROCURA_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: procura-database, key: url}
          ports:
            - {name: https, containerPort: 7727}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 3
            timeoutSeconds: 3
          lifecycle:
            # Gives the Service time to stop sending requests here.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/procura}
            - {name: keys, mountPath: /etc/procura/keys, readOnly: true}
            - {name: tls, mountPath: /etc/procura/tls, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: procura-keys, defaultMode: 0440}
        - name: tls
          secret: {secretName: procura-tls, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
