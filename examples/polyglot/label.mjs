export default async ({ quantity, total }) => ({ label: `${quantity} for ${total.toFixed(2)}` });
