import zipfile

import orebody as ob


def everything_shared(rules, tmp_path):
    rules.save(tmp_path / "model")
    rules.report(tmp_path / "page.html")
    with zipfile.ZipFile(tmp_path / "model") as model:
        return model.read("model.json").decode() + (tmp_path / "page.html").read_text("utf-8")


def test_rules_of_an_order_file_hold_no_id_and_no_stray_cell(tmp_path):
    rows = [f"secret{n},{item}" for n in range(30) for item in ("tea", "jam")]
    rows += ["secret3,Gift for secret", "secret4,gift for secret", "secret5 ,tea"]
    lines = ["Exported by secret", "", "order,item", *rows, "", "Ask the secret desk"]
    (path := tmp_path / "orders.csv").write_text("\n".join(lines))
    rules = ob.association_rules(ob.Transactions.from_long(path, "order", "item"), 0.5)
    assert "secret" not in everything_shared(rules, tmp_path)
    later = rules.recount([["tea", "jam"], ["tea", "a secret remark"]])
    assert "secret" not in everything_shared(later, tmp_path)


def test_rules_of_a_table_name_no_rare_value_and_still_answer_alike(tmp_path):
    rows = [
        f"secret {n},{'gold' if n < 18 else 'basic' if n < 38 else 'secret'},{98_765 - 1_111 * n}"
        for n in range(40)
    ]
    (path := tmp_path / "staff.csv").write_text(
        "\n".join(["name,plan,pay", *rows, "secret,,91000"])
    )
    rules = ob.association_rules(ob.Transactions.from_table(path, 2), 0.2)
    shared = everything_shared(rules, tmp_path)
    assert "secret" not in shared and "98765" not in shared
    loaded = ob.load(tmp_path / "model")
    assert loaded.recommend(path).equals(rules.recommend(path))
    assert loaded.recommend(path)["item"].to_list() == ["plan=gold"]
    assert loaded.significant(1e-6).to_polars().equals(rules.significant(1e-6).to_polars())


def test_people_who_recur_in_a_table_are_not_named(tmp_path):
    rows = [f"secret{n % 6}@example.org,secret{n % 6},{n % 6 < 2},{n % 6 < 1}" for n in range(300)]
    (path := tmp_path / "visits.csv").write_text("\n".join(["login,CustomerID,gold,left", *rows]))
    rules = ob.association_rules(ob.Transactions.from_table(path), 0.1)
    assert rules and "secret" not in everything_shared(rules, tmp_path)
    assert ob.subgroups(path, "left").to_polars()["conditions"].to_list() == [["gold=true"]]
