#!/usr/bin/env -S unshare --mount sh
# Runs sshd on loopback with a user `operator` who may sudo. The user, the sudo rules and
# the mounts exist only in this script's own mount namespace.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
sshd=$1 port=$2 keys=$3 sudo_files=$4

mount -t tmpfs -o mode=755 tmpfs /mnt
for folder in etc run usr var; do
    mkdir -p "/mnt/.upper/$folder" "/mnt/.work/$folder"
    mount -t overlay overlay "/$folder" \
        -o "lowerdir=/$folder,upperdir=/mnt/.upper/$folder,workdir=/mnt/.work/$folder"
done
command -v sudo || cp -a "$sudo_files/usr/." /usr

mkdir -p /var/empty /mnt/noexec /mnt/operator/.ssh
mount -t tmpfs -o noexec,mode=1777 tmpfs /mnt/noexec
cp "$keys/user.pub" /mnt/operator/.ssh/authorized_keys
chown -R 4242:4242 /mnt/operator

cat >/etc/passwd <<'END'
root:*:0:0::/mnt:/bin/sh
sshd:*:4241:4241::/var/empty:/bin/false
operator:*:4242:4242::/mnt/operator:/bin/sh
END
: >/etc/shadow
echo "127.0.0.1 localhost $(hostname)" >/etc/hosts
printf '%s required pam_permit.so\n' auth account session >/etc/pam.d/sudo
echo 'operator ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers
chmod 440 /etc/sudoers

exec "$sshd" -D -e -f /dev/null -h "$keys/host" -o "ListenAddress 127.0.0.1:$port" \
    -o 'PidFile none' -o 'AuthenticationMethods publickey' -o 'AllowUsers operator' \
    -o 'Subsystem sftp internal-sftp'
