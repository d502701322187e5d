//! How kubeconfigs are saved, found and merged.

use std::io::Write;

use admission_ready::input::yaml_documents;

use super::*;

/// As kubeadm writes it.
fn admin_conf() -> String {
    fs::read_to_string(&Cluster::shared().kubeconfig).unwrap()
}

fn working() -> Value {
    kubeconfig(cluster(json!({})), admin(json!({})))
}

#[test]
fn encodings_and_line_ends() {
    let windows = format!("\u{FEFF}# café\n{}", admin_conf()).replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect();
    let saved: [Vec<u8>; 5] = [
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        admin_conf().replace('\n', "\r").into(),
        admin_conf().trim_end().into(),
    ];
    for bytes in saved {
        Trial::of_bytes(bytes).works();
    }
    let latin1 = [b"\n# caf\xE9\n", admin_conf().as_bytes()].concat();
    Trial::of_bytes(latin1)
        .kubectl_refuses()
        .failed_saying("line 2 is not UTF-8");
}

#[test]
fn json_and_yaml_as_people_edit_them() {
    for text in [
        format!("{:#}", working()).replace("  ", "\t"),
        format!("---\n{}---\nkind: Other\n", admin_conf()),
        format!("current-context: overridden\n{}", admin_conf()),
        format!("{}unknown: {{field: 1}}\nextensions: null\n", admin_conf()),
        admin_conf()
            .replace("apiVersion: v1\n", "")
            .replace("kind: Config\n", ""),
        admin_conf()
            .replace("name: kubernetes\n", "name: &it kubernetes\n")
            .replace("cluster: kubernetes", "cluster: *it"),
    ] {
        Trial::of_bytes(text).works();
    }
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let scalars = "0644, 0o17, 0x1F, 0b11, 1_000, +1, -0644, 1.5, 1e3, .5, 1.10, yes, No, on, OFF, y, n, \
        True, ~, null, Null, 'yes', \"0644\", !!str 1, 1:30, 2024-01-02, 1.2.3, 1Gi, 100m, 1e, 0x, _1, \
        nULL, 08, 0.0, 12e03, inf, nan";
    let text = format!(
        "apiVersion: example.com/v1\nkind: Sample\nmetadata: {{name: a}}\nspec:\n  \
         scalars: [{scalars}]\n  twice: 1\n  twice: 2\n  keys: {{1: a, 1.5: c}}\n  \
         base: &base {{a: 1, b: 1}}\n  merged: {{<<: *base, b: 2}}\n  folded: >\n    a\n    b\n  empty:\n"
    );
    let mut kubectl = Cluster::shared().kubectl();
    kubectl.args(["label", "--local", "--filename=-", "--output=json", "a=b"]);
    let mut kubectl = kubectl
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    kubectl
        .stdin
        .take()
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
    let theirs: Value =
        serde_json::from_slice(&kubectl.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(yaml_documents(&text).unwrap()[0]["spec"], theirs["spec"]);
}

#[test]
fn a_path_list_is_merged_and_the_first_file_to_speak_wins() {
    let trial = Trial::of_bytes("");
    let mut first = working().with(json!({"users": null, "contexts": null}));
    first["current-context"] = "".into();
    let dead = json!({"server": format!("https://127.0.0.1:{}", closed_port())});
    let second = kubeconfig(
        dead,
        json!({"client-certificate": "admin.crt", "client-key": "admin.key"}),
    );
    let shared = Cluster::shared();
    trial.write("b/admin.crt", fs::read(&shared.admin_certificate).unwrap());
    trial.write("b/admin.key", fs::read(&shared.admin_key).unwrap());
    let paths = [
        trial.folder.path().join("missing"),
        PathBuf::new(),
        trial.write("empty", ""),
        trial.write("a/config", first.to_string()),
        trial.write("b/config", second.to_string()),
        trial.write("c/config", "current-context: later"),
    ];
    let list = std::env::join_paths(&paths).unwrap().into_string().unwrap();
    let trial = trial.env("KUBECONFIG", &list);
    trial.works();
    trial
        .args(json!({"kubeconfig": list}))
        .env("KUBECONFIG", "unused")
        .module()
        .ready();
}

#[test]
fn the_option_then_the_variables_then_the_home_folder_are_tried() {
    let in_home = |args| {
        let module = Module::new(json!({"retries": 0}).with(args));
        fs::create_dir(module.home().join(".kube")).unwrap();
        fs::write(module.home().join(".kube/config"), admin_conf()).unwrap();
        module
    };
    in_home(json!({})).env("KUBECONFIG", "").run().ready();
    let both = |args| {
        in_home(args)
            .env("KUBECONFIG", "second")
            .env("K8S_AUTH_KUBECONFIG", "first.conf")
    };
    both(json!({}))
        .run()
        .failed_saying("No kubeconfig was found at first.conf.");
    both(json!({"kubeconfig": "~/.kube/config"})).run().ready();
}

#[test]
fn empty_and_null_fields_are_unset() {
    let mut config = working();
    for field in ["certificate-authority-data", "proxy-url", "tls-server-name"] {
        config["clusters"][0]["cluster"][field] = "".into();
    }
    for field in [
        "token",
        "tokenFile",
        "username",
        "password",
        "client-key-data",
        "as",
    ] {
        config["users"][0]["user"][field] = "".into();
    }
    config["users"][0]["user"]["exec"] = Value::Null;
    config["contexts"][0]["context"]["namespace"] = "".into();
    Trial::of_bytes(config.to_string()).works();
}

#[test]
fn base64_may_be_wrapped() {
    let data = base64_of(&Cluster::shared().ca_certificate);
    let lines: Vec<_> = data
        .as_bytes()
        .chunks(76)
        .map(String::from_utf8_lossy)
        .collect();
    let wrapped = format!("{}\n", lines.join("\r\n"));
    let changes = json!({"certificate-authority": null, "certificate-authority-data": wrapped});
    Trial::with_cluster(cluster(changes)).works();
}

#[test]
fn the_context_option_overrides_the_current_one() {
    let config = working()
        .with(json!({"current-context": "gone"}))
        .to_string();
    Trial::of_bytes(&config)
        .args(json!({"context": "test"}))
        .works();
    let outcome = Trial::of_bytes(&config)
        .args(json!({"context": "tset"}))
        .kubectl_refuses();
    outcome.failed_saying("no context \"tset\" (it lists test)");
}

#[test]
fn what_kubectl_refuses_is_refused_with_the_cause() {
    let in_cluster = |changes| working().with_at("/clusters/0/cluster", changes);
    let twice = json!({"users": [working()["users"][0], working()["users"][0]]});
    let data = |data| json!({"certificate-authority": null, "certificate-authority-data": data});
    for (config, cause) in [
        (
            working().with(json!({"kind": "Pod"})),
            "its kind is not Config",
        ),
        (working().with(json!({"users": {}})), "users is not a list"),
        (
            working().with(json!({"users": []})),
            "it has no user \"test\"",
        ),
        (working().with(twice), "that name is there twice"),
        (
            in_cluster(json!({"server": Cluster::shared().url().replace("https://", "")})),
            "does not begin with https://",
        ),
        (json!("some text"), "it is not a mapping"),
        (
            in_cluster(json!({"server": "https://127.0.0.1:port"})),
            "its port is not a number",
        ),
        (
            in_cluster(json!({"insecure-skip-tls-verify": "true"})),
            "must be a boolean",
        ),
        (
            in_cluster(json!({"insecure-skip-tls-verify": true})),
            "it has both",
        ),
        (
            in_cluster(json!({"certificate-authority": "ca.crt"})),
            "ca.crt cannot be read: no such file",
        ),
        (
            in_cluster(data("DATA+OMITTED")),
            "certificate-authority-data is not",
        ),
        (in_cluster(data("aGVsbG8=")), "is not a PEM certificate"),
        (
            in_cluster(json!({"proxy-url": "127.0.0.1"})),
            "proxy-url is not a URL",
        ),
        (
            in_cluster(json!({"proxy-url": "ftp://127.0.0.1"})),
            "proxy-url is not a URL",
        ),
    ] {
        Trial::of_bytes(config.to_string())
            .kubectl_refuses()
            .failed_saying(cause);
    }
}

/// With these kubectl would fall back on a server at localhost:8080.
#[test]
fn a_kubeconfig_that_leads_nowhere_is_refused() {
    for (config, cause) in [
        (Value::Null, "it has no current-context"),
        (
            working().with(json!({"clusters": null})),
            "it has no cluster \"test\"",
        ),
        (
            working().with_at("/clusters/0/cluster", json!({"server": null})),
            "it has no server",
        ),
    ] {
        Trial::of_bytes(config.to_string())
            .module()
            .failed_saying(cause);
    }
    let folder = Trial::of_bytes("").args(json!({"kubeconfig": "."}));
    folder.module().failed_saying("is a directory");
}
