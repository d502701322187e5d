//! `serve`, as curl sees it. tests/monitoring has Prometheus.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn it_serves_what_is_fresh_and_says_what_is_not() {
    let cluster = Cluster::start();
    let ns = cluster.namespace("served");
    cluster.apply(at("w1", &format!("v{}", cluster.version)));
    ns.apply(pod("db-0", "w1", "db").with(owned_by(&ns.apply(workload("ReplicaSet", "db")))));
    let flags = [
        "serve",
        "--listen=127.0.0.1:0",
        "--interval=1s",
        "--checks=drain",
        "--delay=1s",
    ];
    let mut serve = Running::start(&cluster.kubeconfig, &flags);
    eventually("its address", || serve.text().contains("Serving on "));
    let said = serve.text();
    let url = said
        .lines()
        .find_map(|it| it.strip_prefix("Serving on "))
        .unwrap();
    let get = |path: &str| {
        let request = ureq::get(format!("{url}{path}"))
            .config()
            .http_status_as_error(false);
        let mut answer = request.proxy(None).build().call().unwrap();
        (
            answer.status().as_u16(),
            answer.body_mut().read_to_string().unwrap(),
        )
    };
    let awaits = |series: &str| eventually(series, || get("/metrics").1.contains(series));

    awaits("admission_ready_verdict{verdict=\"ready\"} 1\n");
    awaits("admission_ready_upgrade_state{state=\"landed\"} 1\n");
    let (status, page) = get("/");
    let next = format!("1.{}", cluster.minor() + 1);
    assert!(
        status == 200 && page.contains(&next) && page.contains("only reads"),
        "{page}"
    );
    assert_eq!(get("/other").0, 404);

    // Nothing is behind, so this cordon is no upgrade's.
    cluster.apply(at("w1", &format!("v{}", cluster.version)).with(cordoned(0)));
    ns.apply(counted_budget("db", "db", [1, 1, 1]));
    awaits("admission_ready_findings{code=\"pdb_unsatisfiable\",severity=\"blocker\"} 1\n");
    assert!(get("/metrics").1.contains("{state=\"landed\"} 1\n"));
    assert!(
        cluster
            .logged("")
            .iter()
            .all(|it| ["get", "list", "watch"].contains(&text(&it["verb"])))
    );

    cluster.kill_server(0);
    eventually("the verdict to go", || {
        !get("/metrics").1.contains("admission_ready_verdict")
    });
    awaits("admission_ready_upgrade_watching 0\n");
    assert!(!get("/metrics").1.contains("admission_ready_upgrade_state"));
    assert!(get("/").1.contains("This survey is stale"));
    assert_eq!(get("/healthz"), (200, "ok\n".into()));
    cluster.start_server(0);
    awaits("admission_ready_verdict{verdict=\"blocked\"} 1\n");
    awaits("admission_ready_upgrade_watching 1\n");

    kill_process(Pid::from_child(&serve.child), Signal::TERM).unwrap();
    assert_eq!(serve.status(), 0);
}
