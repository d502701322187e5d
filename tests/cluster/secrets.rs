//! Secrets are planted along every error path, and all output is searched for them.

use std::fs;
use std::process::{Command, Stdio};

use admission_ready::settings::OPTIONS;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;
use crate::wire::{Front, Protocol, Proxy, exec_credential, kubeconfig, plugin};

/// Part of every secret here, so that a piece of one is found too.
const MARK: &str = "planted";
const SECRET: &str = "planted-4f7a9c1e-planted";

/// An error path: what is given, and words that prove the path was taken.
struct Path {
    kubeconfig: String,
    probe: Option<String>,
    namespace: String,
    proof: &'static str,
}

impl Path {
    fn new(kubeconfig: impl ToString, proof: &'static str) -> Self {
        let kubeconfig = kubeconfig.to_string();
        Self {
            kubeconfig,
            probe: None,
            namespace: "default".into(),
            proof,
        }
    }

    fn probing(namespace: &Namespace, probe: impl ToString, proof: &'static str) -> Self {
        let kubeconfig = fs::read_to_string(&namespace.kubeconfig).unwrap();
        let (probe, namespace) = (Some(probe.to_string()), namespace.name.clone());
        Self {
            kubeconfig,
            probe,
            namespace,
            proof,
        }
    }

    /// All that the module prints, and the command line in both its formats.
    fn outputs(&self) -> Vec<String> {
        let folder = tempfile::TempDir::new().unwrap();
        let (config, probe) = (folder.path().join("config"), folder.path().join("probe"));
        fs::write(&config, &self.kubeconfig).unwrap();
        fs::write(&probe, self.probe.as_deref().unwrap_or_default()).unwrap();
        let args =
            json!({"namespace": self.namespace, "probes": self.probe.as_slice(), "retries": 0});
        let module = Module::new(args).env("KUBECONFIG", &config).run();
        let mut outputs = vec![module.stdout + &module.stderr];
        for format in ["text", "json"] {
            let mut command = Command::new(PRODUCT);
            command
                .env_clear()
                .env("KUBECONFIG", &config)
                .stdin(Stdio::null());
            command.args([
                "check",
                "--retries=0",
                "--namespace",
                &self.namespace,
                "--output",
                format,
            ]);
            if self.probe.is_some() {
                command.arg("--probes").arg(&probe);
            }
            let output = command.output().unwrap();
            outputs.push(String::from_utf8([output.stdout, output.stderr].concat()).unwrap());
        }
        outputs
    }
}

#[track_caller]
fn assert_clean(output: &str, proof: &str) {
    let unwrapped: String = output.split_whitespace().collect();
    assert!(
        unwrapped.contains(&proof.replace(' ', "")),
        "no {proof:?} in {output}"
    );
    // In base64 the mark has three spellings, by where it starts.
    let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&MARK[skip..])[..5].to_owned());
    let key = fs::read_to_string(&Cluster::shared().admin_key).unwrap();
    let key_lines = key
        .lines()
        .filter(|line| line.len() == 64)
        .map(str::to_owned);
    let key_data = BASE64_STANDARD.encode(&key)[100..140].to_owned();
    for secret in encoded.chain(key_lines).chain([key_data, MARK.into()]) {
        assert!(!unwrapped.contains(&secret), "{secret} in {output}");
    }
}

fn scan(paths: impl IntoIterator<Item = Path>) {
    for path in paths {
        for output in path.outputs() {
            assert_clean(&output, path.proof);
        }
    }
}

#[test]
fn none_from_a_faulty_kubeconfig() {
    let shared = Cluster::shared();
    let user = |user, proof| Path::new(shared.kubeconfig_with(user), proof);
    let cluster = |cluster, proof| Path::new(kubeconfig(cluster, json!({})), proof);
    let keyed = |key: Value, proof| {
        user(
            key.with(json!({"client-certificate": shared.ca_certificate})),
            proof,
        )
    };
    let key = fs::read_to_string(&shared.admin_key).unwrap();
    let key_data = BASE64_STANDARD.encode(&key);
    let closed = format!("127.0.0.1:{}", closed_port());
    scan([
        Path::new(format!("users:\n- user:\n    token: \"{SECRET}"), "line 3"),
        Path::new(format!("users:\n- user:\n    token: *{SECRET}"), "line 3"),
        Path::new(format!("{{\"token\": \"{SECRET}\" \"a\": 1}}"), "line 1"),
        Path::new(SECRET, "not a mapping"),
        Path::new(&key, "kubeconfig"),
        user(json!(SECRET), "not a mapping"),
        user(json!({"token": [SECRET]}), "token must be"),
        user(json!({"exec": SECRET}), "exec must be"),
        user(
            json!({"as-groups": format!("a, expected {SECRET}")}),
            "as-groups must be",
        ),
        user(
            json!({"token": format!("{SECRET}\n{SECRET}")}),
            "line break",
        ),
        user(json!({"token": SECRET}), "unauthenticated"),
        user(json!({"token": SECRET, "as-uid": "1"}), "need `as`"),
        user(
            json!({"tokenFile": format!("eyJ{SECRET}")}),
            "must be a file's path",
        ),
        user(
            json!({"auth-provider": {"name": "gcp", "config": {"access-token": SECRET}}}),
            "auth-provider",
        ),
        keyed(json!({"client-key-data": key}), "not base64"),
        keyed(json!({"client-key-data": key_data}), "does not belong"),
        keyed(
            json!({"client-key-data": BASE64_STANDARD.encode(SECRET)}),
            "not a PEM",
        ),
        keyed(json!({"client-key": key}), "must be a file's path"),
        keyed(json!({"client-key": key_data}), "must be a file's path"),
        cluster(
            json!({"server": format!("https://me:{SECRET}@{closed}")}),
            "connection refused",
        ),
        cluster(
            json!({"server": format!("https://me:{SECRET}/{SECRET}@[")}),
            "no valid host",
        ),
        cluster(
            json!({"server": shared.url(), "proxy-url": format!("ftp://me:{SECRET}@{closed}")}),
            "proxy-url",
        ),
        cluster(
            json!({"server": shared.url(), "proxy-url": format!("http://me:{SECRET}#@{closed}")}),
            "proxy",
        ),
    ]);
}

/// Asserts that `outcome` failed saying `proof`, and holds no six characters in a row of `secret`.
#[track_caller]
fn assert_no_piece(outcome: Outcome, proof: &str, secret: &str) {
    outcome.failed_saying(proof);
    for piece in secret.as_bytes().windows(6).map(String::from_utf8_lossy) {
        assert!(
            !outcome.to_string().contains(&*piece),
            "{piece} in {outcome}"
        );
    }
}

#[test]
fn none_from_a_token_or_a_joined_kubeconfig_where_a_name_belongs() {
    let shared = Cluster::shared();
    let yaml = "apiVersion: v1\nusers:\n- name: a\n  user:\n    token: plantedword\n";
    for (given, secret) in [
        ("eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJtZSJ9.c2lnbmVk", None),
        ("abcdef.0123456789abcdef", None),
        (
            "kubeconfig-u-x:w8bq2zl5xk7vmn4hd9tcgr6sfj",
            Some("w8bq2zl5xk7vmn4hd9tcgr6sfj"),
        ),
        (
            "K10e3b0c44298fc1c149afbf4c8::server:plantedword",
            Some("e3b0c44298fc1c14 plantedword"),
        ),
        ("sha256~Vq3xN8-kLw0_Zr5TyHb2", None),
        ("9f86d081884c7d659a2feaa0c55ad015", None),
        ("31ada4fd-adec-460c-809a-9e56ceb75269", None),
        ("/Kx9/q2Lm+Zt7/Rw4pVb8=", None),
        ("planted-horse-battery-Staple9x", None),
        (&yaml.replace('\n', " "), Some("plantedword")),
        (&yaml.replace('\n', "\\n"), Some("plantedword")),
    ] {
        let secret = secret.unwrap_or(given);
        let user = |user| json!({"kubeconfig": shared.kubeconfig_with(user)});
        let authority = json!({"server": shared.url(), "certificate-authority": given});
        let key = json!({"client-certificate": shared.admin_certificate, "client-key": given});
        for (args, proof) in [
            (json!({"kubeconfig": given}), "No kubeconfig was found"),
            (json!({"kubeconfig": [given]}), "No kubeconfig was found"),
            (json!({"context": given}), "it has no context"),
            (user(json!({"tokenFile": given})), "tokenFile must be"),
            (
                user(json!({"client-certificate": given})),
                "client-certificate must be",
            ),
            (user(key), "client-key must be"),
            (
                user(plugin("").with_at("/exec", json!({"command": given}))),
                "cannot be run",
            ),
            (
                json!({"kubeconfig": kubeconfig(authority, json!({}))}),
                "certificate-authority must be",
            ),
        ] {
            assert_no_piece(shared.check(args), proof, secret);
        }
        let from_variable = Module::new(json!({})).env("KUBECONFIG", given).run();
        assert_no_piece(from_variable, "No kubeconfig was found", secret);
    }
    for path in ["/etc/kuberentes/admin.conf", "clusters/k3s-prod.yaml"] {
        shared
            .check(json!({"kubeconfig": path}))
            .failed_saying(path);
    }
}

#[test]
fn none_from_a_line_that_yaml_folds_into_a_name() {
    let start = "current-context: c\nclusters: [{name: k, cluster: {server: 'https://127.0.0.1:1'}}]\n\
        contexts: [{name: c, context: {cluster: k, user: me}}]\nusers:\n";
    for (user, proof) in [
        ("- name: me\n    token:plantedword\n", "it lists me"),
        (
            "- name: me\n  user:\n    auth-provider:\n      name: gcp\n        plantedword\n",
            "auth-provider",
        ),
    ] {
        let outcome = Module::new(json!({"kubeconfig": format!("{start}{user}")})).run();
        assert_no_piece(outcome, proof, "plantedword");
    }
}

#[test]
fn none_from_a_password_that_ends_a_urls_host() {
    // It leads to the shared cluster whatever it is asked for, and tells what that was.
    let proxy = Proxy::start(Protocol::Http);
    let at =
        |server: &str| kubeconfig(json!({"server": server, "proxy-url": proxy.url}), json!({}));
    for password in [
        "4711/planted",
        "/planted",
        "planted/x",
        "4711?planted",
        "#planted",
        "x@planted/x",
    ] {
        let url = format!("https://me:{password}@127.0.0.1");
        for args in [
            json!({"kubeconfig": at(&url)}),
            json!({"kubeconfig": at(Cluster::shared().url()), "api_servers": [url]}),
        ] {
            let outcome = Module::new(json!({"retries": 0}).with(args)).run();
            assert_no_piece(outcome, "write a password's /", MARK);
        }
    }
    assert_eq!(proxy.take_targets(), [""; 0]);
}

#[test]
fn none_from_a_plugin() {
    let run = |script: String, proof| {
        Path::new(Cluster::shared().kubeconfig_with(plugin(&script)), proof)
    };
    let issue = |status, proof| run(format!("printf %s '{}'", exec_credential(status)), proof);
    scan([
        run(
            format!("echo {SECRET}; echo {SECRET} >&2; exit 1"),
            "exit status: 1",
        ),
        run(format!("echo {SECRET}"), "no ExecCredential"),
        run(
            format!("echo '{{\"status\": \"{SECRET}'"),
            "no ExecCredential",
        ),
        issue(json!({"token": [SECRET]}), "neither a token"),
        issue(json!({"token": SECRET}), "unauthenticated"),
        issue(
            json!({"clientCertificateData": SECRET, "clientKeyData": SECRET}),
            "not a PEM",
        ),
    ]);
}

#[test]
fn none_from_a_server_or_proxy_that_echoes_what_it_was_sent() {
    Cluster::shared();
    let echoing = |status: u16, padding: usize| {
        Front::start(move |mut call| {
            if call.request.method == "GET" && status != 401 {
                return call.relay();
            }
            let sent = call.request.header("authorization").unwrap_or_default();
            let echo = format!("echo {} {}", "x".repeat(padding), sent.repeat(200));
            let body =
                json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": echo});
            call.answer(
                &format!("{status} {sent}\nWarning: 299 - \"{sent}\""),
                &body.to_string(),
            )
        })
    };
    let statuses = [200, 401, 403, 500].map(|status| echoing(status, 0));
    // Wherever a long text is cut, one of these has the cut inside the secret.
    let shifted = [8, 16, 24].map(|padding| echoing(500, padding));
    scan(
        statuses
            .iter()
            .chain(&shifted)
            .map(|front| Path::new(front.kubeconfig(SECRET), "redacted")),
    );
    let password = json!({"username": "me", "password": SECRET});
    scan([Path::new(
        kubeconfig(statuses[1].cluster(json!({})), password),
        "redacted",
    )]);

    let proxy = Proxy::start(Protocol::Http).url.replace("user:", "other:");
    let cluster = json!({"server": Cluster::shared().url(), "proxy-url": proxy});
    scan([Path::new(kubeconfig(cluster, json!({})), "407")]);
}

#[test]
fn none_from_a_probed_secret() {
    let secret = |fields: Value| object("v1", "Secret", "probe").with(fields);
    let awkward = format!("{SECRET} \"quoted\" <{MARK}>\nsecond {MARK} line");
    let both = secret(
        json!({"stringData": {"a": awkward}, "data": {"b": BASE64_STANDARD.encode(SECRET)}}),
    );
    let plain = Cluster::shared().namespace("secrets");
    let probing = |probe: Value, proof| Path::probing(&plain, probe, proof);
    let docker = json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": SECRET}});
    scan([
        Path::probing(
            &plain,
            format!("kind: Secret\nstringData: {{a: \"{SECRET}}}"),
            "line 2",
        ),
        probing(
            both.clone().with(json!({"metadata": null})),
            "metadata.name",
        ),
        probing(secret(json!({"data": {"a": SECRET}})), "base64"),
        probing(secret(json!({"stringData": {"a": [SECRET]}})), "stringData"),
        probing(secret(json!({"stringData": SECRET})), "stringData"),
        probing(secret(docker), "dockerconfigjson"),
        probing(
            job("env")
                .with_at(
                    "/spec/template/spec/containers/0",
                    json!({"env": [{"name": "DB_PASSWORD", "value": SECRET}]}),
                )
                .with(labelled(json!({"quoted-as-invalid": format!("{SECRET}!")}))),
            "redacted",
        ),
    ]);

    let echo = |request: &Value| {
        let data = request["object"]["data"].as_object().unwrap().values();
        let decoded =
            data.map(|it| String::from_utf8(BASE64_STANDARD.decode(text(it)).unwrap()).unwrap());
        let decoded: Vec<_> = decoded.collect();
        format!(
            "{} {} {}",
            request["object"]["data"],
            json!(decoded),
            decoded.join(" ")
        )
    };
    let denying = Webhook::start(move |request| Reply::Deny(400, echo(request)));
    let warning = Webhook::start(move |request| Reply::Warn(echo(request).replace('\n', " ")));
    for webhook in [&denying, &warning] {
        let namespace = Cluster::shared().namespace("echo");
        namespace.enforce(&[webhook.validating(&namespace.name, &["secrets"])]);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": [both]});
        scan([&both, &list].map(|probe| Path::probing(&namespace, probe, "redacted")));
    }
}

#[test]
fn none_from_arguments_in_the_wrong_place() {
    let shared = Cluster::shared();
    let inline = shared.kubeconfig_with(json!({"token": SECRET}));
    let admin_conf = fs::read_to_string(&shared.kubeconfig).unwrap();
    let url = format!("https://me:{SECRET}@127.0.0.1");
    for (args, proof) in [
        (json!({"kubeconfig": inline}), "unauthenticated"),
        (json!({"kubeconfig": [inline]}), "kubeconfig"),
        (
            json!({"kubeconfig": inline.to_string().replace('}', "")}),
            "kubeconfig",
        ),
        (
            json!({"kubeconfig": BASE64_STANDARD.encode(&admin_conf)}),
            "kubeconfig",
        ),
        (
            json!({"kubeconfig": BASE64_STANDARD.encode(inline.to_string())}),
            "kubeconfig",
        ),
        (json!({"kubeconfg": inline}), "kubeconfg"),
        (json!({"api_key": SECRET}), "api_key"),
        (json!({"context": inline}), "context"),
        (json!({"context": admin_conf}), "context"),
        (json!({"probes": [inline]}), "probe"),
        (json!({"api_servers": [format!("{url}:port")]}), "port"),
        (
            json!({"api_servers": [format!("{url}:{}", closed_port())]}),
            "connection refused",
        ),
    ] {
        let outcome = shared.check(json!({"retries": 0}).with(args));
        assert_clean(&(outcome.stdout + &outcome.stderr), proof);
    }
    let cut = Module::with_args_file(format!("{{\"kubeconfig\": {{\"token\": \"{SECRET}")).run();
    assert_clean(&(cut.stdout + &cut.stderr), "line 1");
}

#[test]
fn none_from_a_word_in_any_option_or_field() {
    const WORD: &str = "hunter2";
    let site = crate::drain::Site::new();
    let waiver = json!({"code": "pdb_overlap", "object": "*", "reason": "why"});
    let of_options = OPTIONS.iter().map(|it| json!({it.name: WORD}));
    let of_waiver = ["code", "object", "until", "mentions", WORD]
        .map(|key| json!({"waive": waiver.clone().with(json!({key: WORD}))}));
    let config = site.kubeconfig_with(json!({}));
    let fields = [
        ("", "current-context kind users"),
        ("/contexts/0/context", "cluster user namespace"),
        (
            "/clusters/0/cluster",
            "server proxy-url tls-server-name insecure-skip-tls-verify",
        ),
        (
            "/users/0/user",
            "tokenFile client-certificate client-certificate-data exec as-groups",
        ),
    ];
    let of_kubeconfig = fields.into_iter().flat_map(|(place, keys)| {
        let config = &config;
        keys.split(' ')
            .map(move |key| config.clone().with_at(place, json!({key: WORD})))
    });
    let of_users = [
        plugin("").with_at("/exec", json!({"command": WORD})),
        plugin("").with_at("/exec", json!({"interactiveMode": WORD})),
        json!({"auth-provider": {"name": WORD}}),
    ];
    let kubeconfigs = of_kubeconfig.chain(of_users.map(|it| site.kubeconfig_with(it)));
    let all = of_options
        .chain(of_waiver)
        .chain(kubeconfigs.map(|it| json!({"kubeconfig": it})))
        .chain([json!({"checks": "host", "host_root": WORD})]);
    for args in all {
        let outcome = site.drain(json!({"checks": "kubeadm,drain"}).with(&args));
        assert!(!outcome.to_string().contains(WORD), "{args}: {outcome}");
    }

    // It is still plain what to mend, and a slip in a name is still shown.
    let nodes = |second: &str| site.drain(json!({"nodes": [&site.name, second]}));
    nodes(WORD)
        .blocked_by("node_missing")
        .mentions("item 2 of nodes");
    let slip = format!("{}7", site.name);
    nodes(&slip).blocked_by("node_missing").culprit(&slip);
    for word in ["letmein", "correct-horse-battery"] {
        for option in ["namespace", "nodes", "node_selector"] {
            let outcome = site.drain(json!({"checks": "kubeadm,drain", option: word}));
            assert!(!outcome.to_string().contains(word), "{option}: {outcome}");
        }
    }
    site.drain(json!({"ignore": ["pdb_overlap", WORD]}))
        .failed_saying("\"ignore\": item 2: expected a known name");

    for arguments in [
        "WORD",
        "WORD.x",
        "check WORD",
        "check -- WORD",
        "check --token WORD",
        "check --token=WORD",
        "check -pWORD",
        "check -o WORD",
        "check --help=WORD",
        "check --strict WORD",
        "check -f WORD",
        "check --waive WORD",
        "completions WORD",
        "help WORD",
    ] {
        let arguments = arguments.replace("WORD", WORD);
        let mut command = Command::new(PRODUCT);
        let output = command
            .args(arguments.split(' '))
            .env_clear()
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(2) && !said.contains(WORD),
            "{arguments}: {said}"
        );
    }
}
