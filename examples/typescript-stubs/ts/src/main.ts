import { Dag, DagRegistry, serveDags, type TaskHandlerArgs } from "apache-airflow-ts-sdk";

async function addTax({ client }: TaskHandlerArgs) {
  const orders = (await client.getXCom<{ cents: number }[]>({ key: "return_value", taskId: "orders" })) ?? [];
  const percent = Number(await client.getVariableOrThrow("tax_percent"));
  return Math.round(orders.reduce((sum, order) => sum + order.cents, 0) * (1 + percent / 100));
}

const dag = new Dag("order_totals");
dag.task("add_tax", addTax);

await serveDags(new DagRegistry(dag));
