//! Keys, tokens, plugins and impersonation.

use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use super::*;
use crate::wire::{Front, exec_credential, plugin};

/// Of a ServiceAccount that may do anything.
static TOKEN: LazyLock<String> = LazyLock::new(|| {
    let namespace = Cluster::shared().namespace("token");
    let (user, kubeconfig) = namespace.service_account("admin");
    namespace.bind(&user, "cluster-admin");
    text(&kubeconfig["users"][0]["user"]["token"]).to_owned()
});

fn printing(status: Value) -> String {
    format!("printf %s '{}'", exec_credential(status))
}

#[test]
fn key_types() {
    let (shared, folder) = (Cluster::shared(), TempDir::new().unwrap());
    let mut issue = python();
    issue.args(["-c", include_str!("client_certificates.py")]);
    issue
        .args([&shared.ca_certificate, &shared.ca_key])
        .arg(folder.path());
    assert!(issue.status().unwrap().success());
    let file = |name: &str, ending| folder.path().join(name).with_extension(ending);
    let pair = |certificate, key| {
        let (certificate, key) = (file(certificate, "crt"), file(key, "key"));
        Trial::with_user(json!({"client-certificate": certificate, "client-key": key}))
    };

    for name in [
        "rsa-pkcs1",
        "rsa-pkcs8",
        "p256-sec1",
        "p384",
        "ed25519",
        "version-1",
    ] {
        pair(name, name).works();
    }
    for name in ["p521", "rsa-1024"] {
        pair(name, name)
            .kubectl_accepts()
            .failed_saying("is not RSA of 2048 to 4096 bits");
    }
    for name in ["encrypted-pkcs8", "encrypted-sec1"] {
        pair(name, name)
            .kubectl_refuses()
            .failed_saying("encrypted with a passphrase");
    }
    pair("p384", "p256-sec1")
        .kubectl_refuses()
        .failed_saying("does not belong to");

    // One file for both, as the kubelet keeps them, with what `openssl ecparam` and Windows add.
    let parameters =
        "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    let [certificate, key] =
        ["crt", "key"].map(|it| fs::read_to_string(file("p256-sec1", it)).unwrap());
    let both = format!("Bag Attributes\n{certificate}{parameters}{key}").replace('\n', "\r\n");
    let trial =
        Trial::with_user(json!({"client-certificate": "both.pem", "client-key": "both.pem"}));
    trial.write("both.pem", both);
    trial.works();
}

#[test]
fn tokens_and_token_files() {
    Trial::with_user(json!({"token": *TOKEN})).works();
    Trial::with_user(json!({"token": *TOKEN, "tokenFile": "missing"})).works();
    for user in [
        json!({"tokenFile": "token"}),
        json!({"tokenFile": "token", "token": "stale"}),
    ] {
        let trial = Trial::with_user(user);
        trial.write("token", format!("{}\r\n", *TOKEN));
        trial.works();
    }
    let broken = Trial::with_user(json!({"token": format!("{}\nmore", *TOKEN)}));
    broken
        .kubectl_refuses()
        .failed_saying("the token holds a line break");
    let wrong = Trial::with_user(json!({"token": "not-a-valid-token"}));
    wrong.kubectl_refuses().blocked_by("unauthenticated");
}

#[test]
fn an_oidc_provider_gives_its_token_and_no_other_provider_works() {
    let provider = |name, config| json!({"auth-provider": {"name": name, "config": config}});
    let issuer = format!("https://127.0.0.1:{}", closed_port());
    let config = json!({"id-token": *TOKEN, "client-id": "a", "idp-issuer-url": issuer});
    Trial::with_user(provider("oidc", config)).works();
    let outcome = Trial::with_user(provider("gcp", json!({}))).kubectl_refuses();
    outcome.failed_saying("use an exec plugin");
}

#[test]
fn passwords_and_impersonation_are_sent_as_kubectl_sends_them() {
    let front = Front::start(|mut call| call.relay());
    let user = json!({
        "username": "me", "password": "pass:word", "as": "you", "as-uid": "7", "as-groups": ["system:masters"],
        "as-user-extra": {"example.com/scope": ["view"]},
    });
    Trial::of(front.cluster(json!({})), user).works();
    let requests = front.requests();
    let (kubectl, ours) = (&requests[0], &requests[1]);
    assert!(
        ours.header("user-agent")
            .unwrap()
            .starts_with("admission_ready/")
    );
    for name in [
        "authorization",
        "impersonate-user",
        "impersonate-uid",
        "impersonate-group",
        "impersonate-extra-example.com%2fscope",
    ] {
        assert_eq!(ours.header(name).unwrap(), kubectl.header(name).unwrap());
    }
}

#[test]
fn the_impersonated_users_rights_count() {
    Trial::with_user(admin(json!({"as": "a", "as-groups": ["system:masters"]}))).works();
    let outcome = Trial::with_user(admin(json!({"as": "nobody"}))).kubectl_refuses();
    outcome.blocked_by("rbac_denied").mentions("nobody");
}

#[test]
fn a_plugin_runs_once_and_is_told_what_kubectl_tells_it() {
    let mut user = plugin("").with_at(
        "/exec",
        json!({"command": "./bin/plugin", "provideClusterInfo": true}),
    );
    let log = TempDir::new().unwrap();
    let log = log.path().join("log");
    user["exec"]["args"] = json!(["", log]);
    user["exec"]["env"] = json!([{"name": "TOKEN", "value": *TOKEN}]);
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"a": 1}});
    let trial = Trial::of(cluster(json!({"extensions": [extension]})), user);
    let print = printing(json!({"token": "'$TOKEN'"}));
    let script = format!("#!/bin/sh\nprintf '%s\\n' \"$KUBERNETES_EXEC_INFO\" >> \"$2\"\n{print}");
    // Written by another process: a file that one of our threads holds open cannot be executed.
    let (source, program) = (
        trial.write("bin/source", script),
        trial.folder.path().join("bin/plugin"),
    );
    assert!(
        std::process::Command::new("cp")
            .args([&source, &program])
            .status()
            .unwrap()
            .success()
    );
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();

    assert_eq!(
        trial
            .args(json!({"successes": 3}))
            .kubectl_accepts()
            .ready()
            .rounds(),
        3
    );
    let told = admission_ready::input::yaml_documents(&fs::read_to_string(log).unwrap()).unwrap();
    assert_eq!(told, [told[0].clone(), told[0].clone()]);
}

#[test]
fn a_plugin_may_issue_a_certificate_and_is_not_run_beside_stored_credentials() {
    let shared = Cluster::shared();
    let [certificate, key] =
        [&shared.admin_certificate, &shared.admin_key].map(|it| fs::read_to_string(it).unwrap());
    let status = json!({"clientCertificateData": certificate, "clientKeyData": key});
    Trial::with_user(plugin(&printing(status))).works();
    Trial::with_user(plugin("exit 1").with(json!({"token": *TOKEN}))).works();
}

#[test]
fn a_plugins_faults_are_named() {
    let changed = |changes| plugin("").with_at("/exec", changes);
    for (user, cause) in [
        (
            plugin("exit 3"),
            "exec plugin /bin/sh failed (exit status: 3)",
        ),
        (plugin("echo hello"), "printed no ExecCredential"),
        (
            plugin(&printing(json!({}))),
            "neither a token nor a client certificate",
        ),
        (
            changed(json!({"command": "./absent", "installHint": "Get\nit."})),
            "no such file or directory (Get it.)",
        ),
        (changed(json!({"interactiveMode": "Always"})), "must prompt"),
        (
            changed(json!({"apiVersion": "client.authentication.k8s.io/v1alpha1"})),
            "needs the apiVersion",
        ),
    ] {
        Trial::with_user(user)
            .kubectl_refuses()
            .failed_saying(cause);
    }
    let flood = Trial::with_user(plugin("exec /bin/cat /dev/zero"));
    flood
        .module()
        .failed_saying("larger than the limit of 8 MiB");
}

#[test]
fn a_plugin_has_no_terminal_to_prompt_on() {
    let leads_a_session = "read -r pid _ _ _ _ session terminal _ < /proc/$$/stat; \
        [ $pid = $session ] && [ $terminal = 0 ] && ! read -r answer";
    let script = format!(
        "{leads_a_session} && {}",
        printing(json!({"token": *TOKEN}))
    );
    Trial::with_user(plugin(&script)).module().ready();
}

#[test]
fn a_plugin_that_hangs_is_ended_at_the_deadline_with_its_children() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("pid");
    let script = format!("/bin/sleep 300 & echo $! > {}; wait", file.display());
    let outcome = Trial::with_user(plugin(&script))
        .args(json!({"timeout": "3s"}))
        .module();
    outcome.failed_saying("exec plugin /bin/sh did not end before the timeout");
    let stat = format!("/proc/{}/stat", fs::read_to_string(file).unwrap().trim());
    eventually("the plugin's child to end", || {
        !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "))
    });
}
