//! What is shown of paths and settings.

use nilas_store::{AwsSigner, Properties, Storage, Vended, redact, redact_within};

#[test]
fn a_url_is_shown_without_its_secrets() {
    let cases = [
        ("https://me:hush@host:8443/a.csv?token=hush", "https://host:8443/a.csv"),
        ("HTTP://hush@host/a@b.csv", "HTTP://host/a@b.csv"),
        ("https://me:hu@sh@host", "https://host"),
        ("s3a://id:hu/sh@bucket/a", "s3a://bucket/a"),
        ("s3://bucket/a?X-Amz-Signature=hush", "s3://bucket/a"),
        ("abfss://box@shop.dfs.core.windows.net/a?sv=1&sig=hush", "abfss://box@shop.dfs.core.windows.net/a"),
        ("ftp://me:hush@host/a", "ftp://host/a"),
    ];
    cases.iter().for_each(|(url, shown)| assert_eq!(redact(url), *shown));
    for plain in ["a?b:c@d", "file:///a?b", "s3://bucket/a@b/?.parquet", "http://[::1]:80/a@b", "http://host:80/a@b"] {
        assert_eq!(redact(plain), plain);
    }
}

#[test]
fn each_url_in_a_text_is_shown_without_its_secrets() {
    let text = "é'http://a/b c?hush' and \"s3://id:hush@b/?\" or http://c?hush, ://? why? 'http://d?hush";
    assert_eq!(redact_within(text), "é'http://a/b c' and \"s3://b/?\" or http://c ://? why? 'http://d");
}

#[test]
fn debug_output_holds_no_secret() {
    let properties = Properties::from([("s3.secret-access-key".into(), "hush".into())]);
    let storage = Storage::default().with_properties(&properties);
    let (object, signer) = (storage.object("http://me:hush@localhost/a?hush"), AwsSigner::new(&properties, "s3", None));
    let shown = format!("{storage:?} {object:?} {signer:?} {:?}", Vended { prefix: "s3://a".into(), properties });
    assert!(shown.contains("s3.secret-access-key") && !shown.contains("hush"), "{shown}");
}
