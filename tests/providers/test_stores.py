"""MongoDB and Redis, on their servers."""

import pytest

from tests.services import HOST, PASSWORD


def test_mongodb(p, request, connect):
    pytest.importorskip("pymongo")
    connect("mongo_default", "mongo", host=HOST, port=request.getfixturevalue("mongodb_port"), schema="shop")
    with p.MongoHook() as hook:
        assert not p.poke(p.MongoSensor, collection="orders", query={"n": 1})
        hook.insert_many("orders", [{"_id": key, "n": 1} for key in "abc"])
        assert p.poke(p.MongoSensor, collection="orders", query={"n": 1})
        hook.update_one("orders", {"_id": "a"}, {"$inc": {"n": 4}})
        hook.replace_many("orders", [{"_id": "b", "n": 2}, {"_id": "d", "n": 3}], upsert=True)
        hook.delete_many("orders", {"n": 1})
        assert {doc["_id"]: doc["n"] for doc in hook.find("orders", {})} == {"a": 5, "b": 2, "d": 3}
        assert hook.find("orders", {"n": 5}, find_one=True, projection=["_id"]) == {"_id": "a"}
        assert list(hook.aggregate("orders", [{"$count": "all"}])) == [{"all": 3}]
        assert hook.distinct("orders", "n", mongo_db="other") == []


def test_redis(p, request, connect):
    pytest.importorskip("redis")
    port = request.getfixturevalue("redis_port")
    client = p.RedisHook(
        connect("redis_default", "redis", host=HOST, port=port, password=PASSWORD, extra={"db": 2})
    ).get_conn()
    assert not p.poke(p.RedisKeySensor, key="ready", redis_conn_id="redis_default")
    client.set("ready", 1)
    assert p.poke(p.RedisKeySensor, key="ready", redis_conn_id="redis_default")
    assert list(client.info("keyspace")) == ["db2"]
    with client.pubsub() as listener:
        listener.subscribe("news")
        assert listener.get_message(timeout=30)["type"] == "subscribe"
        p.execute(p.RedisPublishOperator, channel="news", message="é")
        assert listener.get_message(timeout=30)["data"] == "é".encode()
