#!/bin/sh
# Does systemd's part: runs /usr/bin/kubelet with kubeadm's files, again whenever it ends.
while :; do
    if [ -f /var/lib/kubelet/config.yaml ] && [ -f /var/lib/kubelet/kubeadm-flags.env ]; then
        . /var/lib/kubelet/kubeadm-flags.env
        # shellcheck disable=SC2086
        /usr/bin/kubelet --config=/var/lib/kubelet/config.yaml \
            --kubeconfig=/etc/kubernetes/kubelet.conf --node-ip="$1" $KUBELET_KUBEADM_ARGS &
        echo $! >/run/kubelet.pid
        wait
    fi
    sleep 0.5
done
